"""What a person sees in a browser: set-up, sign-in and the run pages."""

"""`python -m bot` is the same as the `diffproof` command."""

from bot.cli.main import main

main()

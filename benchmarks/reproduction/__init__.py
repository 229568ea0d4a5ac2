"""Measures how many real findings the `reproduce` stage proves, and whether it proves any false one."""

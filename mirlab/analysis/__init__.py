"""Analyses of one function."""

"""Letting a client of one protocol call a model that speaks another."""

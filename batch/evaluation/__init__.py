"""Measures a model of states on labelled games."""

"""Folds, curves, baselines, intervals and the verdict: numbers only."""

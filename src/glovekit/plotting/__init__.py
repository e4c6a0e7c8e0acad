"""Figures and the explorer page."""

"""Analyses of models and counts: alignment, à la carte inference, probability ratios, stability and summaries."""

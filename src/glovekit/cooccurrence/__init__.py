"""The co-occurrence matrix X: its storage, counting, merging and statistics.

`matrix` defines X, `fixed_point` the weight 1/d of a pair at distance d, and `statistics` the power law of its entries.
"""

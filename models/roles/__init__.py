"""What may be scored: the role of each column of a table, from its name, its values and the caller.

`decision.decide_roles` is the one place that decides. A job and its preview both call it.
"""

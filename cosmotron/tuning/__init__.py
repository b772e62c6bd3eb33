"""Searches for the best mapping of a spec under a budget, with ever more exact models.

`probe` schedules a few trial mappings. `rough_model` scales their costs to thousands of others,
among which `search` evolves the best. `trials` schedules and estimates those, and has the finalists
simulated by `trial_run`. `tuner` drives it all.
"""

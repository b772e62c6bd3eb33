"""Searches for the best mapping of a spec under a budget, with ever more exact models.

`probe` schedules a few trial mappings. `rough_model` scales their costs to thousands of others,
among which `search` evolves the best. `shortlist` picks those that `trials` schedules and
estimates, and `trial_run` simulates the finalists. `tuner` drives it all.
"""

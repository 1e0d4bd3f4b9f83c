"""From scenes to the results of their tiles: plans, the record, the stages, and who runs them."""

"""The one simulator (`plant`), as a board sees it (`station`) and for batches of episodes (`rollout`)."""

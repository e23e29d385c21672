"""The screen at the door, and the console. Only `settings`, `admins`, `doorstep` and `listener` load before a visit."""

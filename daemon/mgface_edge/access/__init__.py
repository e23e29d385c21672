"""From evidence to a decision. Pure: the clock is passed in."""

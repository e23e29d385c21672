"""What the outside hears of a decision."""

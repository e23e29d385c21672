"""Many doors, one list of people. The owner publishes it through the site's broker, and each door keeps a copy."""

"""Many doors from one roster. Its owner publishes it through the site's broker, and each door keeps a copy."""

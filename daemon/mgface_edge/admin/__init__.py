"""Each admin action once, with its permission and its audit entry. The CLI, the console, the API and MQTT call it."""

"""What the tests share: real brokers, the real command, and fakes of hardware."""

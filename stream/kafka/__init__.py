"""The worker and the publisher, and the messages that they exchange with Kafka."""

"""What runs all day: decoding, features, the model, the Kafka worker and the root command."""

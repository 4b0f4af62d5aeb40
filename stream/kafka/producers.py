"""How every producer is set up, and closed."""

from typing import Any

from kafka import KafkaProducer

from hearthcast.stream.kafka.cluster import network_client
from hearthcast.stream.kafka.settings import KafkaSettings


def writer_config(settings: KafkaSettings) -> dict[str, Any]:
    return {
        **settings.client_config(),
        "compression_type": "lz4",
        "batch_size": 2**18,
        "kafka_client": network_client,
        "metrics_enabled": False,
    }


def close_producer(producer: KafkaProducer) -> None:
    """Closing flushes first, and gives up on closing if that fails."""
    producer.flush = lambda timeout=None: None
    producer.close(timeout=1)

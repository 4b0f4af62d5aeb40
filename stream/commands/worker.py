"""`hearthcast worker`."""

import logging
from typing import Annotated

import typer

from hearthcast.stream.commands.options import DeviceChoice, LogFormat, command_line, with_option_groups
from hearthcast.stream.kafka.settings import KafkaSettings
from hearthcast.stream.process.addresses import LOOPBACK
from hearthcast.stream.process.memory import expect_batches, keep_arrow_in_the_heap, release_now_and_then

log = logging.getLogger(__name__)

app = command_line()


@app.command()
@with_option_groups
def worker(
    settings: KafkaSettings,
    models: Annotated[
        str | None,
        typer.Option(metavar="URI", help="A registry to follow, or one model's folder. Default: the starter model."),
    ] = None,
    device: DeviceChoice = "auto",
    sample_share: Annotated[
        float, typer.Option(min=0, max=1, help="The share of games whose raw states go to the store.")
    ] = 1.0,
    host: Annotated[str, typer.Option(help="Where to serve /metrics, /livez and /readyz.")] = LOOPBACK,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Their port. Default: the first free one from 9464.")
    ] = None,
    log_format: LogFormat = "text",
) -> None:
    """Score the events on Kafka, exactly once, until stopped.

    A worker uses one core. Start more, on any hosts, to share the partitions.
    """
    settings.client_config()
    keep_arrow_in_the_heap()

    from hearthcast.stream.kafka.worker import Worker
    from hearthcast.stream.metrics import WorkerMetrics
    from hearthcast.stream.model.device import choose_device
    from hearthcast.stream.process.probes import DEFAULT_PORTS, Health, serve_probes
    from hearthcast.stream.process.stopping import run_until_signalled
    from hearthcast.stream.registry.following import Models, open_source
    from hearthcast.stream.registry.kinds import states_on

    expect_batches()
    metrics, health = WorkerMetrics(), Health()
    chosen = choose_device(device)
    metrics.watch(chosen)
    url = serve_probes(host, DEFAULT_PORTS if port is None else [port], metrics.registry, health)
    log.info("Metrics are at %s/metrics", url)
    if not models:
        log.warning("Without --models, this worker keeps the starter model, whatever a nightly run promotes")
    served = Models(open_source(models, chosen), [states_on(chosen)], metrics.models)
    run_until_signalled(
        Worker(settings, served, sample_share, metrics, health).run, served.follow, release_now_and_then
    )

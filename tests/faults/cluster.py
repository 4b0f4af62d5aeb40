"""Three brokers, each also a controller, which can be killed and started again."""

from concurrent.futures import ThreadPoolExecutor

from deploy.kafka.broker import free_port, new_cluster_id
from tests.services import new_broker

_SETTINGS = {
    "offsets.topic.replication.factor": "3",
    "transaction.state.log.replication.factor": "3",
    "transaction.state.log.min.isr": "2",
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "3000",
}


class Cluster:
    def __init__(self, folder):
        self.brokers, cluster_id = [], new_cluster_id()
        controllers = {node: f"127.0.0.1:{free_port()}" for node in (1, 2, 3)}
        voters = ",".join(f"{node}@{address}" for node, address in controllers.items())
        for node, controller in controllers.items():
            broker = new_broker(folder / f"broker-{node}", settings=_SETTINGS, cluster_id=cluster_id)
            listeners = f"CLIENT://{broker.address},CONTROLLER://{controller}"
            broker.settings |= {"node.id": node, "listeners": listeners, "controller.quorum.voters": voters}
            # These brokers do not live long enough to repay Java's second compiler.
            broker.java.insert(1, "-XX:TieredStopAtLevel=1")
            self.brokers.append(broker)
        self.address = ",".join(broker.address for broker in self.brokers)

    def start(self):
        """Those that are down, all at once, since none is up before two are."""
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda broker: broker.start(), [one for one in self.brokers if not one.running]))

    def kill(self, brokers=None):
        for broker in brokers or self.brokers:
            if broker.running:
                broker.process.kill()
                broker.process.wait()

"""Who hears of what. The most specific choice wins: the job's own channels, then its labels', then the defaults."""

from dataclasses import dataclass

from schedapp.models import Channel
from schedapp.spec.alerts import AlertSpec


@dataclass(frozen=True)
class Route:
    channel: Channel
    rule: AlertSpec

    @property
    def audience(self) -> str:
        return " > ".join([self.channel.name, *sorted(self.rule.to)])


class Router:
    """For one pass, during which the channels stay as they were read."""

    def __init__(self) -> None:
        self.channels = {channel.name: channel for channel in Channel.objects.order_by("name")}
        self._own_rules = {name: AlertSpec.parse({"on": channel.on}) for name, channel in self.channels.items()}

    def routes(self, rules: list[AlertSpec], labels: dict[str, str], occasion: str) -> list[Route]:
        routes = [
            Route(channel, rule)
            for rule in rules
            # A misspelt or deleted channel must not mean that nobody hears.
            for channel in self._named(rule.channels) or ([] if rule.to else self._chosen(labels))
        ]
        # Mailing a job's output, as cron does, is no reason to stop telling the team that it fails.
        if all(rule.on == ["output"] for rule in rules):
            routes += [Route(channel, self._own_rules[channel.name]) for channel in self._chosen(labels)]
        return list({route.audience: route for route in reversed(routes) if occasion in route.rule.on}.values())

    def _named(self, names: list[str]) -> list[Channel]:
        return [self.channels[name] for name in names if name in self.channels]

    def _chosen(self, labels: dict[str, str]) -> list[Channel]:
        carried = {*labels, *(f"{key}={value}" for key, value in labels.items())}
        by_label = [channel for channel in self.channels.values() if not carried.isdisjoint(channel.labels)]
        return by_label or [channel for channel in self.channels.values() if channel.default]

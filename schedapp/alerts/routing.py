"""Who hears of what. The most specific choice wins: the job's own channels, its labels', its team's, the defaults."""

from dataclasses import dataclass

from schedapp.alerts.apprise_services import EMAIL_SERVICES
from schedapp.models import Channel, Run
from schedapp.models.enums import Occasion
from schedapp.spec.alerts import ROUTINE, AlertSpec

# A warning goes to whoever hears of what it warns of.
_WARNS_OF = {Occasion.OUT_OF_TOUCH: Occasion.FAILED, Occasion.DEADLINE_AT_RISK: Occasion.DEADLINE}


@dataclass(frozen=True)
class Route:
    channel: Channel
    rule: AlertSpec

    @property
    def audience(self) -> str:
        return " > ".join([self.channel.name, *sorted(self.rule.to)])


class Router:
    """Reads the channels once, for one pass of `detect`."""

    def __init__(self) -> None:
        self.channels = {channel.name: channel for channel in Channel.objects.order_by("name")}
        self._own_rules = {name: AlertSpec.parse({"on": channel.on}) for name, channel in self.channels.items()}

    def of_run(self, run: Run, occasion: Occasion) -> list[Route]:
        """Route by the job's current revision, so that a change to its alerts applies even to pinned triggers."""
        if run.job.deleted_at:
            return []
        rules = [AlertSpec.parse(rule) for rule in run.job.current.definition.get("alerts", [])]
        return self.routes(rules, run.job.labels | run.labels, _WARNS_OF.get(occasion, occasion), run.job.team_id)

    def routes(
        self, rules: list[AlertSpec], labels: dict[str, str], occasion: Occasion, team_id: int | None = None
    ) -> list[Route]:
        # A team's channel hears of that team's jobs alone.
        usable = {name: channel for name, channel in self.channels.items() if channel.team_id in (None, team_id)}
        unnamed = _by_label_or_default(list(usable.values()), labels)
        routes = [route for rule in rules for route in _routes_to(_channels_of(rule, usable, unnamed), rule)]
        # Mailing a job's output or its successes is no reason to stop telling the team that it fails.
        if all(route.rule.on and ROUTINE.issuperset(route.rule.on) for route in routes):
            routes += [Route(channel, self._own_rules[channel.name]) for channel in unnamed]
        return list({route.audience: route for route in reversed(routes) if occasion in route.rule.on}.values())


def _channels_of(rule: AlertSpec, usable: dict[str, Channel], unnamed: list[Channel]) -> list[Channel]:
    """A misspelt, deleted or never made channel must not mean that nobody hears."""
    if named := [usable[name] for name in rule.channels if name in usable]:
        return named
    return [channel for channel in unnamed if channel.service in EMAIL_SERVICES][:1] if rule.to else unnamed


def _by_label_or_default(channels: list[Channel], labels: dict[str, str]) -> list[Channel]:
    carried = {*labels, *(f"{key}={value}" for key, value in labels.items())}
    by_label = [channel for channel in channels if not carried.isdisjoint(channel.labels)]
    defaults = [channel for channel in channels if channel.default]
    return by_label or [channel for channel in defaults if channel.team_id] or defaults


def _routes_to(channels: list[Channel], rule: AlertSpec) -> list[Route]:
    """A rule's `to` is for its email channels. If it has none, delivery fails and says so."""
    by_email = [channel for channel in channels if channel.service in EMAIL_SERVICES] or channels
    return [Route(channel, rule if channel in by_email else rule.model_copy(update={"to": []})) for channel in channels]

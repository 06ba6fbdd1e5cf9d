"""A pod's containers as steps. Only the names of a Secret's keys are read, and never its values."""

import re
from dataclasses import dataclass, field
from typing import Any

from schedapp.importers.commands import without_reports
from schedapp.importers.job_keys import is_variable_name, steps_or_one
from schedapp.importers.passwords import USE_A_SECRET, holds_password, is_password
from schedapp.importers.result import Imported, filled
from schedapp.importers.shell_words import shell_word
from schedapp.importers.yaml_lines import BadValue, Node

Objects = dict[tuple[str, str, str], Node]  # ConfigMaps and Secrets, by kind, namespace and name.
_MARKS = re.compile(r"(\$\$|\$\([\w.-]{1,200}\))")
_SHELL = re.compile(r"(/usr)?(/bin/)?(ba|da|a)?sh")


class CannotRunHere(Exception):
    def __init__(self, container: Node, reason: str) -> None:
        super().__init__(f"{reason}, or import it as external")
        self.place = container.place


@dataclass
class _Variables:
    plain: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    exports: dict[str, str] = field(default_factory=dict)  # Shell lines for the variables built from secrets.
    names: set[str] = field(default_factory=set)

    def word(self, text: str) -> str:
        """Kubernetes replaces `$(NAME)` if there is such a variable, and otherwise leaves it."""
        return shell_word(text, _MARKS, lambda mark: mark[2:-1] if mark[2:-1] in self.names else None)

    def written_out(self, text: str) -> str | None:
        """Replace `$(NAME)` now. Return None if that needs a value which is known only when it runs."""
        if any(mark[2:-1] in self.names - self.plain.keys() for mark in _MARKS.findall(text)):
            return None
        return _MARKS.sub(lambda mark: "$" if mark[0] == "$$" else self.plain.get(mark[0][2:-1], mark[0]), text)

    def are_in(self, text: str) -> bool:
        return any(mark[2:-1] in self.names for mark in _MARKS.findall(text))


@dataclass
class Containers:
    found: Imported
    objects: Objects
    namespace: str
    parts: list[Node] = field(default_factory=list)  # The mappings whose unread keys are reported afterwards.

    def steps_of(self, pod: Node) -> dict[str, Any]:
        """Return the job's keys. Init containers run in turn, and then the others side by side."""
        first, main = [], list(pod["containers"])
        if not main:
            raise BadValue(pod["containers"], "a list of at least one container")
        for container in pod["initContainers"]:
            if container["restartPolicy"].text() == "Always":
                sidecar = f"the sidecar {container['name'].text()[:60]}"
                self.found.warn(container.place, f"not carried over: {sidecar}; if the job needs it, run it apart")
            else:
                first.append(container)
        steps = [self._step(container, pod) for container in first + main]
        for index, step in enumerate(steps[1:] if first else (), 1):
            step["needs"] = [steps[min(index, len(first)) - 1]["name"]]
        if len(steps) > 1:
            self.found.warn(pod["containers"].place, "each container becomes a step; they share no files or network")
        return steps_or_one(steps)

    def _step(self, container: Node, pod: Node) -> dict[str, Any]:
        variables = self._variables(container)
        own, limits = container["securityContext"], container["resources"]["limits"]
        pods_user, pods_group = (pod["securityContext"][key].text() for key in ("runAsUser", "runAsGroup"))
        user, group = own["runAsUser"].text() or pods_user, own["runAsGroup"].text() or pods_group
        self.parts += [container, own, container["resources"], limits]
        names = filled({"name": container["name"].text() or "main", "image": container["image"].text()})
        settings = filled(
            {
                "workdir": container["workingDir"].text(),
                "user": f"{user}:{group}" if user and group else user,
                "env_vars": variables.plain,
                "secrets": variables.secrets,
                "resources": filled({key: limits[key].text() for key in ("cpu", "memory")}),
            }
        )
        return names | self._command(container, variables) | settings

    def _command(self, container: Node, variables: _Variables) -> dict[str, Any]:
        words = [without_reports(word.text()) for key in ("command", "args") for word in container[key]]
        place, is_shell = (container["command"] or container["args"]).place, words and _SHELL.fullmatch(words[0])
        if holds_password(" ".join(words)):
            self.found.warn(place, f"the command {USE_A_SECRET}")
        args = [variables.written_out(word) for word in words]
        if not (is_shell or variables.exports or None in args):  # Many images have no shell.
            return {"entrypoint": args[0], "args": args[1:]} if container["command"] else {"args": args}
        if not (container["command"] or is_shell):
            reason = "only a shell can put a Secret into $(NAME); add its image's entry point as its command"
            raise CannotRunHere(container, reason)
        if not container["command"]:
            self.found.warn(place, "it has no command, so its args run in place of the image's entry point")
        is_script = len(words) == 3 and is_shell and words[1] == "-c"
        if is_script and not variables.exports and not variables.are_in(words[2]):
            command = {"interpreter": words[0], "shell": words[2].replace("$$", "$")}
        else:
            line = " ".join(["exec", *map(variables.word, words)])
            command = {"shell": "; ".join([*variables.exports.values(), line])}
        return command | {"background": "stop"}  # A container ends with its command.

    def _variables(self, container: Node) -> _Variables:
        variables = _Variables()
        for entry in container["envFrom"]:
            kind, reference = (
                ("Secret", entry["secretRef"]) if entry["secretRef"] else ("ConfigMap", entry["configMapRef"])
            )
            name = reference["name"].text()
            if (holder := self.objects.get((kind, self.namespace, name))) is None:
                self.found.warn(
                    entry.place, f"the {kind} {name[:60]} is not in the input, so its variables are not set"
                )
                continue
            for key in holder["data"].mapping() | holder["stringData"].mapping():
                self._set_from(variables, entry, entry["prefix"].text() + key, kind, name, key)
        for entry in container["env"]:
            name, origin, value = entry["name"].text(), entry["valueFrom"], entry["value"].text()
            if reference := origin["secretKeyRef"] or origin["configMapKeyRef"]:
                kind = "Secret" if origin["secretKeyRef"] else "ConfigMap"
                self._set_from(variables, entry, name, kind, reference["name"].text(), reference["key"].text())
            elif origin:
                self.found.warn(entry.place, f"{name[:60]} is not set, as only Kubernetes knows its value")
            elif (written := variables.written_out(value)) is not None or not is_variable_name(name):
                self._set(variables, entry, name, written or "")
            else:
                variables.exports[name] = f"export {name}={variables.word(value)}"
                variables.names.add(name)
        if variables.secrets:
            names = ", ".join(dict.fromkeys(variables.secrets.values()))
            message = f"no value is copied from a Secret; store each of these with schedapp secrets set: {names}"
            self.found.warn((container["env"] or container["envFrom"]).place, message)
        return variables

    def _set_from(self, variables: _Variables, entry: Node, name: str, kind: str, holder: str, key: str) -> None:
        if kind == "Secret":
            prefix = "" if self.namespace == "default" else f"{self.namespace}."
            self._set(variables, entry, name, f"{prefix}{holder}.{key}", is_secret=True)
        elif (config := self.objects.get((kind, self.namespace, holder))) and key in config["data"].mapping():
            self._set(variables, entry, name, config["data"][key].text())
        else:
            self.found.warn(entry.place, f"{name[:60]} is not set, as the input has no ConfigMap {holder[:60]} with it")

    def _set(self, variables: _Variables, entry: Node, name: str, value: str, is_secret: bool = False) -> None:
        if not is_variable_name(name):
            self.found.warn(entry.place, "a variable is not set, as its name holds more than letters, digits and _")
            return
        if not is_secret and is_password(name, value):
            self.found.warn(entry.place, f"{name} {USE_A_SECRET}")
        variables.exports.pop(name, None)
        (variables.plain if is_secret else variables.secrets).pop(name, None)
        (variables.secrets if is_secret else variables.plain)[name] = value
        variables.names.add(name)

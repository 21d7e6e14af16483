"""A protocol's registered model, and the rules by which `champion` moves."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mlflow.entities.model_registry import ModelVersion, RegisteredModel

from headpose.errors import HeadposeError
from headpose.inference.card import Card, model_hash, network_hash
from headpose.registry import pins
from headpose.registry.sqlite import OWNER
from headpose.registry.store import Store, download_model

CHAMPION = "champion"
PINNED = "headpose.pinned"  # on the model: a rollback holds the alias
REPLACED = "headpose.replaced"  # on a version: the champion that it took over from
HASHES = {"headpose.model": model_hash, "headpose.network": network_hash}  # on a version
MODEL, NETWORK = HASHES


class Contender(NamedTuple):
    name: str
    folder: Path
    run: Callable[[], str]  # gives the id of the run that holds its metrics


class Contest(NamedTuple):
    hash: str  # of today's validation set
    errors: Callable[[Path, Path], list[float] | None]  # on its faces that neither model has seen


@dataclass(frozen=True)
class Registry:
    store: Store
    protocol: str

    @property
    def name(self) -> str:
        return f"{self.store.name}-{self.protocol}"

    def find(self) -> RegisteredModel | None:
        """Return the registered model, and refuse one that another project owns."""
        if not self.store.client.search_registered_models(f"name = '{self.name}'"):
            return None
        model = self.store.client.get_registered_model(self.name)
        if model.tags.get(OWNER) != self.store.project.identity:
            raise HeadposeError(
                f"The registered model {self.name} belongs to another project. Change `name` in params.yaml."
            )
        return model

    def create(self) -> RegisteredModel:
        pin = {PINNED: "true"} if pins.pinned_model(self.store.project, self.name) else {}
        description = f"Head pose, protocol {self.protocol}. Use the alias `champion`."
        return self.store.client.create_registered_model(
            self.name, {OWNER: self.store.project.identity} | pin, description
        )

    def folder(self, version: ModelVersion) -> AbstractContextManager[Path]:
        return download_model(self.store.project, f"models:/{self.name}/{version.version}")

    def versions(self) -> dict[str, ModelVersion]:
        """Return the versions by their numbers, each with the hashes of its files."""
        found = self.store.client.search_model_versions(f"name = '{self.name}'")
        for version in (each for each in found if not HASHES.keys() <= each.tags.keys()):
            with suppress(HeadposeError), self.folder(version) as folder:  # one that is lost matches nothing
                for key, hash_of in HASHES.items():
                    self.tag(version, key, hash_of(folder))
        return {str(each.version): each for each in sorted(found, key=lambda each: int(each.version))}

    def tag(self, version: ModelVersion, key: str, value: str) -> None:
        self.store.client.set_model_version_tag(self.name, version.version, key, value)
        version.tags[key] = value

    def version_of(self, contender: Contender, versions: dict[str, ModelVersion]) -> ModelVersion:
        """Return the version that holds these very files, and register one if none does."""
        tags = {key: hash_of(contender.folder) for key, hash_of in HASHES.items()}
        if found := next((each for each in versions.values() if each.tags.get(MODEL) == tags[MODEL]), None):
            return found
        from headpose.registry.versions import register  # slow to load, and seldom needed

        self.store.project.fetch(contender.folder)
        version = register(
            self.store, self.name, contender.folder, contender.run(), tags | {"job": contender.name}
        )
        versions[str(version.version)] = version
        return version

    def promote(self, version: ModelVersion, replaced: str | None) -> ModelVersion:
        if replaced:
            self.tag(version, REPLACED, replaced)
        self.store.client.set_registered_model_alias(self.name, CHAMPION, version.version)
        return version

    def challenge(self, challenger: Contender, grid: list[Contender], contest: Contest) -> list[str]:
        """Register the challenger, and promote it if it beats the champion. Return what happened."""
        model, versions, said = self.find() or self.create(), self.versions(), []
        incumbent, pinned = versions.get(str(model.aliases.get(CHAMPION))), PINNED in model.tags
        if not pinned and self.store.is_private and pins.pinned_model(self.store.project, self.name):
            incumbent, pinned = (
                self.restore_pinned(grid, versions) or incumbent,
                True,
            )  # an older or other store
            self.store.client.set_registered_model_tag(self.name, PINNED, "true")
        elif incumbent is None and pinned:
            incumbent = self.restore_pinned(grid, versions)
        if incumbent and (export := self.new_export(incumbent, [*grid, challenger], versions, pinned)):
            said.append(f"{self.name}: version {export.version} is a new export of the champion's weights.")
            incumbent = self.promote(export, incumbent.tags.get(REPLACED))
        if incumbent or not pinned:
            self.record_pin(incumbent if pinned else None)
        version = self.version_of(challenger, versions)
        subject = f"{self.name}: version {version.version} ({challenger.name})"
        if incumbent and incumbent.version == version.version:
            verdict = "is the champion."
        elif pinned:
            holder = (
                f"Version {incumbent.version} is pinned"
                if incumbent
                else "The pinned champion was lost with the store"
            )
            verdict = f"is registered. {holder}: headpose rollback --unpin"
        elif incumbent is None:
            self.promote(version, None)
            verdict = "is the champion."
        else:
            verdict = self.compete(version, incumbent, contest)
        return [*said, f"{subject} {verdict}"]

    def new_export(
        self,
        champion: ModelVersion,
        contenders: list[Contender],
        versions: dict[str, ModelVersion],
        pinned: bool,
    ) -> ModelVersion | None:
        """Return today's export of the champion's weights, if it is another. A pin rejects earlier ones."""
        same = [each for each in contenders if network_hash(each.folder) == champion.tags.get(NETWORK)]
        known = [each.tags.get(MODEL) for each in (versions.values() if pinned else [champion])]
        return (
            self.version_of(same[0], versions) if same and model_hash(same[0].folder) not in known else None
        )

    def compete(self, challenger: ModelVersion, champion: ModelVersion, contest: Contest) -> str:
        """Score both as they are stored, once for each pair and validation set."""
        key = f"contest.{champion.version}.{contest.hash[:12]}"
        if key not in challenger.tags:
            with self.folder(challenger) as first, self.folder(champion) as second:
                self.tag(challenger, key, json.dumps(contest.errors(first, second)))
        if errors := json.loads(challenger.tags[key]):
            reason = "{:.3f}° against {:.3f}° on the validation faces that neither has seen".format(*errors)
            if not errors[0] < errors[1]:
                return f"does not beat the champion, version {champion.version}: {reason}."
        else:
            reason = (
                f"version {champion.version} has seen every validation face, so the two cannot be compared"
            )
        self.promote(challenger, str(champion.version))
        return f"is the new champion: {reason}."

    def restore_pinned(self, grid: list[Contender], versions: dict[str, ModelVersion]) -> ModelVersion | None:
        """Give the alias back to the pinned model, which is registered again if the store has lost it."""
        project, contenders = self.store.project, list(grid)
        pinned = pins.pinned_model(project, self.name)
        for version in versions.values():
            if version.tags.get(MODEL) == pinned:
                return self.promote(version, None)
        with suppress(HeadposeError):
            card = Card.load(copy := pins.pinned_copy(project, self.name))
            name = "{protocol}-{arm}-{seed}".format_map({"arm": card.job["variant"]} | card.job)
            contenders.append(Contender(name, copy, lambda: self.store.finished_run(name, copy).info.run_id))
        found = [each for each in contenders if model_hash(each.folder) == pinned]
        return self.promote(self.version_of(found[0], versions), None) if found else None

    def record_pin(self, version: ModelVersion | None) -> None:
        """Keep the project's file in line with the store."""
        project, model = self.store.project, version.tags.get(MODEL, "lost") if version else None
        if version is None or model == "lost":
            pins.record_pin(project, self.name, model)
        elif (
            pins.pinned_model(project, self.name) != model
            or not pins.pinned_copy(project, self.name).exists()
        ):
            with self.folder(version) as folder:
                pins.record_pin(project, self.name, model, folder)

    def roll_back(self, to: int | None) -> str:
        if (model := self.find()) is None:
            raise HeadposeError(f"{self.name} is not registered yet. Run: dvc repro")
        current, versions = str(model.aliases.get(CHAMPION)), self.versions()
        previous = versions[current].tags.get(REPLACED) if current in versions else None
        if (target := previous if to is None else str(to)) not in versions:
            wanted = "earlier champion" if to is None else f"version {to}"
            raise HeadposeError(f"{self.name} has no {wanted}. Pass --to with one of: {', '.join(versions)}.")
        self.store.client.set_registered_model_tag(self.name, PINNED, "true")
        self.record_pin(self.promote(versions[str(target)], None))
        return (
            f"{self.name}: version {target} is the champion, pinned until: headpose rollback --unpin\n"
            f"Commit {self.store.project.pins.name}, which keeps the pin if the store is lost."
        )

    def unpin(self) -> str:
        self.record_pin(None)
        if (model := self.find()) and PINNED in model.tags:
            self.store.client.delete_registered_model_tag(self.name, PINNED)
        return f"{self.name} is not pinned. The next `dvc repro` may promote a challenger."

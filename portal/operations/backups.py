"""A backup is a zip of every table, and restores into either database, on this release or later."""

import json
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import DataError, IntegrityError, OperationalError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from portal.actors import Actor
from portal.audit import log
from portal.audit.chain import GENESIS, link
from portal.audit.models import ChainHead
from portal.documents.fields import Ref
from portal.evidence.keyring import load_keyring
from portal.evidence.snapshots import snapshot
from portal.fleet.models import Installation
from portal.keyfiles import split_keys, whole_file, write_whole
from portal.operations import disk, keys, tables
from portal.operations.models import KeyCheck
from portal.operations.schema import Migration, Schema
from portal.refusals import Conflict, Malformed
from portal.settings.environment import text

FORMAT = 1
_MANIFEST = "manifest.json"
_KEY_FILES = {
    "encryption.key": "PORTAL_ENCRYPTION_KEY",
    "session.key": "PORTAL_SECRET_KEY",
    "signing.key": "PORTAL_SIGNING_KEY",
}
_INSTALLATION = Ref("Installation", "")
# What zipfile and json raise, by where the damage is. One wrong bit can name a cipher or an offset.
_DAMAGE = (BadZipFile, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError, zlib.error)

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Manifest:
    format: int
    version: str
    created_at: str
    installation: str
    sequence: int
    hash: str
    key_check: str
    signing_key: str  # Its public half.
    migrations: list[list[str]]
    rows: dict[str, int]


def back_up(actor: Actor, path: Path, *, with_keys: bool = False) -> Manifest:
    """Write one moment's state while the portal runs. The file appears whole or not at all."""
    if path.exists():
        raise Conflict(f"{path} exists already. Choose another name.")
    entry = log.Entry("installation.back-up", _INSTALLATION, detail={"keys": with_keys})
    with whole_file(path) as draft:
        try:
            log.record(actor, entry)
        except OperationalError:
            if not disk.is_full():
                raise
            logger.warning(
                "The data folder is full, so the audit log does not say %s.", entry.action
            )
        with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive, snapshot():
            manifest = _write_tables(archive)
            archive.writestr(_MANIFEST, json.dumps(asdict(manifest), indent=1))
            for name in _key_files_in_use() if with_keys else ():
                if (settings.DATA_DIR / name).exists():
                    archive.writestr(name, (settings.DATA_DIR / name).read_bytes())
    return manifest


def _key_files_in_use() -> list[str]:
    return [name for name, variable in _KEY_FILES.items() if not text(variable)]


def _write_tables(archive: ZipFile) -> Manifest:
    head, rows = ChainHead.objects.get(), {}
    for model in tables.stored_models(apps):
        label = model._meta.label_lower
        with archive.open(f"{label}.jsonl", "w", force_zip64=True) as member:
            rows[label] = sum(1 for line in tables.dump(model) if member.write(line))
    return Manifest(
        format=FORMAT,
        version=version("secret-portal"),
        created_at=timezone.now().isoformat(),
        installation=str(Installation.objects.get().id),
        sequence=head.sequence,
        hash=head.hash,
        key_check=KeyCheck.objects.get().ciphertext,
        signing_key=load_keyring(may_write=not disk.is_full()).signing.public,
        migrations=[list(node) for node in Schema().newest],
        rows=rows,
    )


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    with path.open("rb") as file:
        try:
            with ZipFile(file) as archive:
                yield archive
        except _DAMAGE:
            raise Malformed(f"{path} is damaged, or is not a backup of the portal.") from None


def verify(path: Path) -> Manifest:
    """Read every byte, and follow the audit chain to the head that the manifest names."""
    with _opened(path) as archive:
        fields = json.loads(archive.read(_MANIFEST))
        if fields["format"] != FORMAT:
            raise Conflict(f"{path} was made by a later release, {fields['version']}. Upgrade.")
        manifest = Manifest(**fields)
        for label, count in manifest.rows.items():
            with archive.open(f"{label}.jsonl") as member:
                if sum(1 for _ in member) != count:
                    raise Malformed(f"{path} is damaged: {label} lacks rows, or has too many.")
        for name in set(archive.namelist()) - {f"{label}.jsonl" for label in manifest.rows}:
            archive.read(name)  # The keys. Reading checks their sums.
        previous = GENESIS
        with archive.open("audit.auditevent.jsonl") as events:
            for event in map(json.loads, events):
                if (previous := link(previous, event["body"])) != event["hash"]:
                    raise Malformed(f"The audit chain in {path} breaks at {event['sequence']}.")
        if previous != manifest.hash:
            raise Malformed(f"The audit chain in {path} does not end at its head.")
    return manifest


def restore(actor: Actor, path: Path) -> Manifest:
    """Fill an empty database: at the backup's own migrations first, and then at today's."""
    manifest, schema = verify(path), Schema()
    targets = [(app, name) for app, name in manifest.migrations]
    if not set(targets) <= schema.known:
        raise Conflict(f"{path} was made by a later release, {manifest.version}. Upgrade.")
    _require_empty()
    if schema.is_past(targets):
        raise Conflict("This database is migrated past the backup. Use one without tables.")
    with ZipFile(path) as archive:
        _take_keys(archive, manifest)
        _load_tables(archive, targets)
    # The log now ends before the checkpoint that was kept outside it, and rightly so.
    witness = settings.DATA_DIR / f"checkpoint-{manifest.installation}.json"
    if witness.exists():
        witness.replace(witness.with_suffix(".before-restore"))
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    detail = {"sequence": manifest.sequence, "hash": manifest.hash, "made": manifest.created_at}
    log.record(actor, log.Entry("installation.restore", _INSTALLATION, detail=detail))
    return manifest


def _require_empty() -> None:
    is_migrated = ChainHead._meta.db_table in connection.introspection.table_names()
    if is_migrated and ChainHead.objects.exclude(sequence=0).exists():
        raise Conflict("This database holds an installation. Restore into an empty one.")


def _load_tables(archive: ZipFile, targets: list[Migration]) -> None:
    executor = MigrationExecutor(connection)
    executor.migrate(targets)
    try:
        with transaction.atomic():
            for model in tables.stored_models(executor.loader.project_state(targets).apps):
                with archive.open(f"{model._meta.label_lower}.jsonl") as member:
                    tables.load(model, member)
    except (DataError, IntegrityError, KeyError) as error:
        raise Conflict(f"No row was restored, since the tables do not fit: {error}") from None


def _take_keys(archive: ZipFile, manifest: Manifest) -> None:
    names = [name for name in _key_files_in_use() if name in archive.namelist()]
    included = {name: archive.read(name).decode() for name in names}
    if not keys.opens(manifest.key_check, split_keys(included.get("encryption.key", ""))):
        raise Conflict(f"{keys.key_source()} is not the key of this backup. Put that key there.")
    for name, content in included.items():
        file = settings.DATA_DIR / name
        if file.exists():
            present = set(split_keys(file.read_text(errors="replace")))
            if present >= set(split_keys(content)) or f"public:{manifest.signing_key}" in present:
                continue  # A key that has been retired since the backup must stay so.
            file.replace(file.with_name(f"{name}.before-{timezone.now():%Y%m%dT%H%M%S}"))
        write_whole(file, content)

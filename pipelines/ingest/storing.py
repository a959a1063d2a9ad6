"""What happens to events between a reader and a batch: mask, annotate, and drop the text if it is not to be kept."""

import polars as pl

from ...signals.annotate.events import annotate, annotation_version
from ...signals.schema import EVENT_SCHEMA
from ..config import Config, Privacy
from ..io.errors import QUOTE
from ..readers.native_lines import REJECT_TEXT_CHARS
from ..store.batches import Written, read_batch, write_batch
from ..store.folder import StoreFolder
from ..store.manifest import Batch
from .mask import MASK_VERSION, mask_events, mask_text, mask_with_digests
from .textless import with_marks, without_text

CUT = " …"  # ends a rejected line of which only the start is kept


def store_events(folder: StoreFolder, events: pl.DataFrame, config: Config) -> Written:
    privacy = config.privacy
    events = annotate(mask_events(events, folder.salt) if privacy.mask else events, config.signals)
    return write_batch(
        folder,
        events if privacy.keep_text else without_text(with_marks(events), config),
        annotations=annotation_version(config.signals),
        masked=MASK_VERSION if privacy.mask else 0,
        has_text=privacy.keep_text,
    )


def private_rejects(rejects: pl.DataFrame, privacy: Privacy, salt: str) -> pl.DataFrame:
    text = pl.col("text")
    # The limit is in bytes for some readers, and spaces at the cut are dropped.
    is_cut = (text.str.len_bytes() > REJECT_TEXT_CHARS * 0.9) & ~text.str.ends_with(CUT)
    rejects = rejects.with_columns(pl.when(is_cut).then(text + CUT).otherwise(text))
    if privacy.mask:
        # With digests, `forget` can still find a line that names a user by e-mail address.
        rejects = rejects.with_columns(mask_text(rejects["reason"]), mask_with_digests(rejects["text"], salt))
    return rejects if privacy.keep_text else unquoted(rejects, pl.lit(True))


def unquoted(rejects: pl.DataFrame, which: pl.Expr) -> pl.DataFrame:
    """These rejects keep their place and cause, and nothing of the log."""
    cause = pl.col("reason").str.split(QUOTE).list.first()
    return rejects.with_columns(pl.when(which).then(cause).otherwise("reason"), pl.when(~which).then("text"))


def is_too_open(batch: Batch, privacy: Privacy) -> bool:
    return (privacy.mask and not batch.masked) or (batch.has_text and not privacy.keep_text)


def is_stale(batch: Batch, config: Config) -> bool:
    """Whether storing it again would change it."""
    is_masked_less = (config.privacy.mask or not batch.has_text) and batch.masked < MASK_VERSION
    is_annotated_otherwise = batch.has_text and batch.annotations != annotation_version(config.signals)
    return is_too_open(batch, config.privacy) or is_masked_less or is_annotated_otherwise


def store_again(folder: StoreFolder, batch: Batch, config: Config) -> Written:
    """Bring a stored batch up to the present annotations and privacy settings, without its logs."""
    events = read_batch(folder, batch.name)
    if batch.has_text:
        return store_events(folder, events.select(EVENT_SCHEMA.names()), config)
    mask = config.privacy.mask
    events = without_text(mask_events(events, folder.salt) if mask else events, config)
    masked = MASK_VERSION if mask else batch.masked
    return write_batch(folder, events, annotations=batch.annotations, masked=masked, has_text=False)

"""Queue items, rules, blocks and tokens, for people."""

from earmark.cli.layout import clock, counted, share, stretch, table, tally, when
from earmark.cli.terminal import say
from earmark.records.moderation import Block, History, Imported, QueueItem, RuleFigures, Token, Verdict

NO_RULES = "There are no [[rules]] in earmark.toml."


def show_items(items: list[QueueItem]) -> None:
    def row(item: QueueItem) -> list[str]:
        appealed = "appealed: " if item.state == "open" else ""
        said = f"{appealed}{item.verdict.decision} by {item.verdict.reviewer}" if item.verdict else ""
        status = f"with {item.leased_by}" if item.leased_by else said
        return [
            str(item.id),
            item.severity or "",
            item.upload_id,
            stretch(item.start_s, item.end_s),
            item.reason,
            status,
        ]

    if items:
        table(("item", "severity", "id", "when", "reason", "review"), map(row, items))
    else:
        say("There are no such items.")


def show_counts(counts: dict[str, int], has_rules: bool) -> None:
    if any(counts.values()):
        say(f"In all: {tally(counts)}.")
    else:
        advice = "Rules flag new uploads, and `earmark rescore` applies them to stored ones."
        say(advice if has_rules else f"{NO_RULES} {advice}")


def show_log(item: QueueItem) -> None:
    def row(entry: Verdict) -> list[str | list[str]]:
        labels = [f"{'' if x.present else 'not '}{x.label} {stretch(x.start_s, x.end_s)}" for x in entry.labels]
        return [when(entry.created_at), entry.reviewer, entry.decision, labels, entry.note]

    say(f"Item {item.id} of {item.upload_id}, {stretch(item.start_s, item.end_s)}: {item.state}", "bold")
    say(f"{when(item.created_at)} UTC{f', {item.model}' if item.model else ''}: {item.reason}")
    if item.log:
        table(("when (UTC)", "who", "decision", "labels", "note"), map(row, item.log))


def show_histories(histories: list[History]) -> None:
    for history in histories:
        fate = (
            f"deleted {when(history.deleted_at)} UTC" if history.deleted_at else "stored" if history.stored else "gone"
        )
        say(f"{history.id}: {fate}{', blocked' if history.blocked else ''}, {counted(len(history.items), 'item')}")
        for item in history.items:
            say()
            show_log(item)


def show_rules(figures: list[RuleFigures]) -> None:
    def row(rule: RuleFigures) -> list[str]:
        precision = f"{share(rule.precision)} of {rule.right + rule.wrong}" if rule.precision is not None else ""
        misses = f"{rule.missed} of {rule.audited}, about {rule.estimated_misses:,} in all" if rule.audited else ""
        subject = rule.tag or (f"topic {rule.topic}" if rule.topic else f'"{rule.phrase}"')
        tag = subject if rule.is_known else f"{subject} ({'not a class' if rule.tag else 'cannot fire'})"
        return [rule.name, tag, "shadow" if rule.shadow else rule.severity, tally(rule.items), precision, misses]

    if figures:
        table(("rule", "looks for", "severity", "items", "precision", "missed in audits"), map(row, figures))
    else:
        say(NO_RULES)


def show_imported(imported: Imported) -> None:
    unchanged = f"; {imported.unchanged:,} had been imported before" if imported.unchanged else ""
    say(f"Imported {counted(imported.verdicts, 'verdict')}{unchanged}.")
    for note in imported.notes:
        say(note, "yellow")


def show_blocks(blocks: list[Block]) -> None:
    rows = [(block.id, block.cause, when(block.created_at), clock(block.duration_s)) for block in blocks]
    table(("id", "cause", "since (UTC)", "sound"), rows)


def show_tokens(tokens: list[Token]) -> None:
    rows = [(token.name, token.role, when(token.created_at), when(token.revoked_at or "")) for token in tokens]
    table(("name", "role", "made (UTC)", "revoked"), rows)

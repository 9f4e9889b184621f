"""One line of the class's tables for each student, with the upload that counts for them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from autograder.gradebook.book import Entry
from autograder.gradebook.roster import Roster, Student
from autograder.gradebook.uploads import Author


@dataclass(eq=False)
class Person:
    who: Author
    entry: Entry | None  # None if they handed in nothing
    enrolled: Student | None = None
    doubt: str = ""  # why it is not known whose grade this is

    @property
    def is_late(self) -> bool:
        """By a platform's mark, which sets no penalty."""
        return bool(
            self.entry and (self.entry.is_late or (self.enrolled and self.enrolled.is_late))
        )

    @property
    def key(self) -> str:
        """The same from run to run, whichever upload is theirs."""
        who, folder = self.who, self.entry.folder if self.entry else ""
        own = who.email.lower() or who.canvas_id or who.id or who.moodle_id
        return f"{who.name} <{own}>" if own or self.enrolled else folder

    @property
    def title(self) -> str:
        upload = self.entry.name if self.entry else ""
        return self.who.name if upload in ("", self.who.name) else f"{self.who.name} ({upload})"


def people_in(entries: list[Entry], roster: Roster | None) -> list[Person]:
    """Of a student's uploads, the one whose work the book saw last counts."""
    claims: dict[Any, list[Person]] = defaultdict(list)
    entries = [entry for entry in entries if not entry.is_removed]
    everyone = [p for entry in entries for who in entry.authors for p in _as(who, entry, roster)]
    for person in everyone:
        who = person.who
        own = who if who.id else person  # a name alone may be two students'
        claims[person.enrolled or who.email.lower() or who.canvas_id or own].append(person)
    counting = set()
    for rivals in claims.values():
        owners = {person: person.entry for person in rivals if person.entry}
        last = max((entry.arrived, entry.round) for entry in owners.values())
        # Uploads with the same work are as good as one.
        latest = {e.digest or e.key: p for p, e in owners.items() if (e.arrived, e.round) == last}
        if len(latest) > 1:
            names = " and ".join(owners[person].name for person in latest.values())
            for person in latest.values():
                person.doubt = f"{person.who.name} has {len(latest)} uploads: {names}."
        counting |= {*latest.values()}
    absent = [s for s in (roster.students if roster else ()) if s not in claims]
    return [p for p in everyone if p in counting] + [Person(s.who, None, s) for s in absent]


def _as(author: Author, entry: Entry, roster: Roster | None) -> list[Person]:
    """A team's upload may stand for several students."""
    who = replace(author, name=entry.name) if entry.key.startswith("plain ") else author
    if not roster:
        return [Person(who, entry)]
    found = roster.candidates(author, entry.name)
    if not found:
        return [Person(who, entry, doubt=f"{_described(who, entry)} matches no one on the roster.")]
    if len(found[0]) > 1:
        rows = " or ".join(
            f"{s.who.name} (row {s.row})" for s in sorted(found[0], key=lambda s: s.row)
        )
        return [
            Person(who, entry, doubt=f"{_described(who, entry)} could be {rows} of the roster.")
        ]
    return [Person(_merged(student.who, author), entry, student) for [student] in found]


def _described(who: Author, entry: Entry) -> str:
    return Person(who, entry).title


def _merged(enrolled: Author, author: Author) -> Author:
    return Author(**{key: value or vars(author)[key] for key, value in vars(enrolled).items()})

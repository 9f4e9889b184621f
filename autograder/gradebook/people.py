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
    def title(self) -> str:
        upload = self.entry.name if self.entry else ""
        return self.who.name if upload in ("", self.who.name) else f"{self.who.name} ({upload})"


def people_in(entries: list[Entry], roster: Roster | None) -> list[Person]:
    """A student's upload from a later run takes the place of one from an earlier run."""
    claims: dict[Any, list[Person]] = defaultdict(list)
    everyone = [p for entry in entries for who in entry.authors for p in _as(who, entry, roster)]
    for person in everyone:
        who = person.who
        claims[person.enrolled or who.email.lower() or who].append(person)
    counting = set()
    for rivals in claims.values():
        last = max(person.entry.round for person in rivals if person.entry)
        latest = [person for person in rivals if person.entry and person.entry.round == last]
        if len(latest) > 1 and (latest[0].enrolled or latest[0].who.email):
            names = " and ".join(person.entry.name for person in latest if person.entry)
            for person in latest:
                person.doubt = f"{person.who.name} has {len(latest)} uploads: {names}."
        counting |= {*latest}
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

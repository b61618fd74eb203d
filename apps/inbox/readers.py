from dataclasses import dataclass

from apps.base.errors import Invalid
from apps.workspaces.models import DEFAULT_PROFILE, Person, Profile


@dataclass(frozen=True, slots=True)
class Reader:
    """A person and the profile that they read as. Read state belongs to the pair."""

    person: Person
    # None stands for the default profile, whose read state is on the item itself.
    profile: Profile | None = None

    @classmethod
    def of(cls, person: Person, profile_name: str = DEFAULT_PROFILE, attr: str = "profile") -> "Reader":
        return cls(person, None if profile_name == DEFAULT_PROFILE else profile_named(profile_name, attr))


def profile_named(name: str, attr: str = "profile") -> Profile:
    profile = Profile.objects.filter(name=name).first()
    if profile is None:
        raise Invalid("There is no such profile. Check its name, or ask an operator.", attr=attr)
    return profile

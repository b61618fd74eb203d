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
    def of(cls, person: Person, profile_name: str = DEFAULT_PROFILE) -> "Reader":
        if profile_name == DEFAULT_PROFILE:
            return cls(person)
        profile = Profile.objects.filter(name=profile_name).first()
        if profile is None:
            raise Invalid("There is no such profile. GET /api/profiles lists them.", attr="profile")
        return cls(person, profile)

from mirlab.target.backends.base import Backend

BACKEND = Backend(
    titles={"PowerPC": "powerpc64"},
    can_isolate=True,
    merges=("global", "constant"),
    cse_ignores=lambda register, user: register.name == "$x2",
)

from mirlab.target.backends.base import Backend

BACKEND = Backend(titles={"XCore": "xcore"})

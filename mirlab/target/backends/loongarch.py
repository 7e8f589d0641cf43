from mirlab.target.backends.base import Backend

BACKEND = Backend(cpu_flag="-march")

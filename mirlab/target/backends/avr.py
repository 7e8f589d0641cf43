from mirlab.target.backends.base import Backend

BACKEND = Backend(
    cpu_flag="-mmcu",
    titles={"AVR": "avr"},
    register_kinds={"GPR|LD8": "general", "IWREGS": "paired", "CCR": "status"},
)

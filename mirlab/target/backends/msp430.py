from mirlab.target.backends.base import Backend

BACKEND = Backend(titles={"MSP430": "msp430"})

"""The cfduck process."""

import gc
import os
import signal

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def program() -> None:
    # Exit immediately during imports: there is nothing to clean up, and an exception would print a traceback.
    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, lambda *_: os._exit(130))
    gc.disable()  # With the garbage collector off during the imports, a query takes a tenth less time.
    from cfduck.cli.app import main

    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()
    try:
        for signal_number in STOP_SIGNALS:
            signal.signal(signal_number, signal.default_int_handler)
        main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        for signal_number in STOP_SIGNALS:
            signal.signal(signal_number, signal.SIG_IGN)
        gc.freeze()


if __name__ == "__main__":
    program()

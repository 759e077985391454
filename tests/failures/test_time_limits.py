"""A job queue's time limit, raised by a signal handler, reaches the job wherever it lands."""

from tests.failures.programs import app, tasks


def test_a_time_limit_that_lands_in_any_step_of_ours_stops_the_job_and_no_other(program, sql):
    """A profiler's hook sends the signal at each function call of a traced call in turn."""
    ran = program(
        app("""
        def too_late(*arguments):
            raise TimeoutError
        signal.signal(signal.SIGALRM, too_late)

        def is_stopped_at(step):
            steps = iter(range(step, -1, -1))
            def hook(frame, event, argument):
                is_ours = frame.f_globals["__name__"].startswith(("handspan.tr", "opentelemetry"))
                # Python drops what is raised while an unfinished generator is collected.
                if event == "call" and is_ours and not frame.f_code.co_flags & 0x20:
                    if next(steps) == 0:
                        signal.raise_signal(signal.SIGALRM)
            try:
                sys.setprofile(hook)
                worker(-1, [object()])
            except TimeoutError:
                return True
            finally:
                sys.setprofile(None)
            assert next(steps, None) is not None, f"swallowed at step {step}"
            return False

        def jobs(task):
            step = 0
            while is_stopped_at(step):
                step += 1
            worker(task)
            print(step > 20, flush=True)

        worker(1, [object()]); handspan.flush(120)
        jobs(2)
        if not os.fork():  # Here the caller does the worker's work too.
            worker(3); jobs(4); os._exit(0)
        os.wait()
        """)
    )
    assert (ran.code, ran.out, ran.err) == (0, "True\nTrue\n", "")
    assert [task for task in tasks(sql) if task > 0] == [1, 2, 3, 4]
    assert sql("SELECT DISTINCT sender FROM boundaries") == [{"sender": "main"}]

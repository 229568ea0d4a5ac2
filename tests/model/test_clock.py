from bot.model.clock import RunClock


def test_the_clock_counts_only_the_calls_that_are_not_waiting():
    now = 100
    clock = RunClock(5, lambda: now)
    now += 1
    with clock.track_call():
        with clock.track_wait():
            now += 60
            assert clock.elapsed == 6
            with clock.track_call():
                now += 10
        assert clock.elapsed == 11
        mark = clock.mark()
        now += 3
        assert clock.elapsed == 14
        clock.refund(mark)
    assert clock.elapsed == 11

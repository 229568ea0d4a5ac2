from bot.model.clock import RunClock


def test_the_clock_counts_only_the_calls_that_are_not_held_back():
    now = 100
    clock = RunClock(5, lambda: now)
    now += 1
    with clock.calling():
        with clock.held_back():
            now += 60
            assert clock.elapsed == 6
            with clock.calling():
                now += 10
        assert clock.elapsed == 11
        mark = clock.mark()
        now += 3
        assert clock.elapsed == 14
        clock.give_back(mark)
    assert clock.elapsed == 11

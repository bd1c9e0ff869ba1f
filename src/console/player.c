#include "player.h"

#include <poll.h>
#include <sys/stat.h>

/* So that figures appear at once, whatever the interval. */
#define FIRST_INTERVAL_NS (200 * NS_PER_MS)
#define LONGEST_WAIT_NS (250 * NS_PER_MS)

static int open_session(struct player *player)
{
    player->session = session_open(&player->options, &player->listener);
    if (!player->session)
        return -1;
    player->history.scene = (struct scene){.snapshot = session_snapshot(player->session)};
    player->ended = false;
    return 0;
}

static void close_session(struct player *player)
{
    if (!player->session)
        return;
    player_stop_recording(player);
    player->exit_status = session_close(player->session);
    player->session = NULL;
}

int player_open(struct player *player, const struct options *options)
{
    *player = (struct player){.options = *options, .speed = 1};
    player->listener = history_listener(&player->history);
    if (open_session(player) < 0)
        return -1;
    if (!player_is_replay(player) && options->interval_count == 0)
        session_set_interval(player->session, MIN(options->interval_ns, FIRST_INTERVAL_NS));
    return 0;
}

int player_close(struct player *player)
{
    /* A recording ends with the last, short interval. */
    if (player->session && !player_is_replay(player)) {
        session_stop(player->session);
        session_run(player->session);
    }
    close_session(player);
    still_free(player->still);
    player->still = NULL;
    return player->exit_status;
}

const struct scene *player_scene(const struct player *player)
{
    return player->still ? &player->still->scene : &player->history.scene;
}

static void hold_still(struct player *player, bool hold)
{
    still_free(player->still);
    player->still = hold ? still_new(&player->history.scene) : NULL;
}

static void begin_recording(struct player *player)
{
    player->recording_begun = session_start_recording(player->session, player->recording_path) == 0;
    if (!player->recording_begun)
        player_stop_recording(player);
}

static bool run_live(struct player *player, int wake_fd)
{
    switch (session_next(player->session, wake_fd)) {
    case SESSION_INTERRUPTED:
        return false;
    case SESSION_INTERVAL:
        history_note_interval(&player->history);
        if (player->history.scene.interval_count == 1)
            session_set_interval(player->session, player->options.interval_ns);
        if (player->recording_path && !player->recording_begun)
            begin_recording(player);
        break;
    case SESSION_ENDED:
        /* The figures stay for as long as the user likes, but the probes go now. */
        hold_still(player, true);
        close_session(player);
        player->ended = true;
        break;
    }
    return true;
}

static void wait_for_key(int wake_fd, uint64_t timeout_ns)
{
    struct pollfd wake = {.fd = wake_fd, .events = POLLIN};
    poll(&wake, 1, (int)howmany(MIN(timeout_ns, LONGEST_WAIT_NS), NS_PER_MS));
}

void player_step(struct player *player)
{
    if (player->ended)
        return;
    player->ended = session_next(player->session, -1) == SESSION_ENDED;
    if (!player->ended)
        history_note_interval(&player->history);
    player->due_ns = monotonic_ns() + player->history.scene.snapshot->interval_ns / player->speed;
}

static bool is_seek_done(const struct player *player)
{
    const struct scene *scene = &player->history.scene;
    uint64_t reach_ns = snapshot_window_ns(scene->snapshot) + player->options.interval_ns / 2;
    return player->ended || (scene->interval_count > 0 && reach_ns > player->seek_to_ns);
}

bool player_run(struct player *player, int wake_fd)
{
    if (player->seeking) {
        if (!is_seek_done(player))
            player_step(player);
        player->seeking = !is_seek_done(player);
        return true;
    }
    if (!player->ended && !player_is_replay(player))
        return run_live(player, wake_fd);

    bool waiting = player->ended || (player->paused && player->history.scene.interval_count > 0);
    uint64_t wait_ns = waiting ? LONGEST_WAIT_NS : excess(player->due_ns, monotonic_ns());
    if (wait_ns > 0)
        wait_for_key(wake_fd, wait_ns);
    else
        player_step(player);
    return wait_ns == 0;
}

void player_pause(struct player *player, bool paused)
{
    player->paused = paused;
    if (player->session && !player_is_replay(player))
        hold_still(player, paused);
}

void player_set_interval(struct player *player, uint64_t interval_ns)
{
    player->options.interval_ns = interval_ns;
    player->due_ns = MIN(player->due_ns, monotonic_ns() + interval_ns);
    if (player->session)
        session_set_interval(player->session, interval_ns);
}

/* The model cannot run backwards, so the capture is read again from its start. */
static int rewind_capture(struct player *player)
{
    struct stat status;
    if (stat(player->options.capture_path, &status) < 0 || !S_ISREG(status.st_mode))
        return fail("cannot go back in a capture that is a pipe or has been removed");

    player->options.save_path = NULL; /* two sessions must not write one file */
    struct session *previous = player->session;
    if (open_session(player) < 0) {
        player->session = previous;
        return -1;
    }
    session_close(previous);
    return 0;
}

void player_seek(struct player *player, uint64_t to_ns)
{
    if (to_ns < snapshot_window_ns(player->history.scene.snapshot) && rewind_capture(player) < 0)
        return;
    player->seek_to_ns = to_ns;
    player->seeking = true;
}

void player_start_recording(struct player *player, char *path)
{
    player->recording_path = path;
}

void player_stop_recording(struct player *player)
{
    if (player->recording_begun && session_stop_recording(player->session) == 0)
        remark("recorded %s", player->recording_path);
    free(player->recording_path);
    player->recording_path = NULL;
    player->recording_begun = false;
}

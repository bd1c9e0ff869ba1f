/* What is on show and when it moves on: a live session or a replay, paused, sought or recorded. */
#pragma once

#include "session.h"
#include "still.h"

struct player {
    struct options options;
    struct history history;
    struct model_listener listener;
    struct session *session; /* NULL once a live window has ended */
    struct still *still;     /* on show instead of the live snapshot */
    bool paused;
    bool ended;
    int exit_status;

    /* A replay */
    bool seeking;
    uint64_t seek_to_ns; /* from the window's start */
    uint64_t due_ns;     /* when to show the next interval */
    unsigned speed;

    /* A live window */
    char *recording_path;
    bool recording_begun;
};

/* Returns 0, or -1 after saying why. The player must stay at its address. */
int player_open(struct player *player, const struct options *options);

/* Returns the exit status. */
int player_close(struct player *player);

static inline bool player_is_replay(const struct player *player)
{
    return player->options.capture_path != NULL;
}

const struct scene *player_scene(const struct player *player);

/* Works until wake_fd is readable, or a little less. Returns whether the scene changed. */
bool player_run(struct player *player, int wake_fd);

void player_pause(struct player *player, bool paused);
void player_set_interval(struct player *player, uint64_t interval_ns);

/* Only for a replay. player_run() then makes its way to the interval that ends nearest. */
void player_seek(struct player *player, uint64_t to_ns);
void player_step(struct player *player);

/* Only when live. Takes the path over, and begins with the next interval. */
void player_start_recording(struct player *player, char *path);
void player_stop_recording(struct player *player);

#include "kernel.h"

#include <pthread.h>

#define MAX_RELEASE_THREADS 64
#define EVERY_SERVER (~0U)

bool links_keep(struct probes *probes, struct bpf_link *link, unsigned server)
{
    if (!link)
        return false;
    probes->attachments =
        xresize(probes->attachments, probes->attachment_count + 1, sizeof(struct attachment));
    probes->attachments[probes->attachment_count++] = (struct attachment){link, server};
    return true;
}

static void *destroy_link(void *link)
{
    bpf_link__destroy(link);
    return NULL;
}

/* Each detach waits for a grace period of some tens of milliseconds, so they wait together. */
void links_release(struct probes *probes, unsigned server)
{
    pthread_t threads[MAX_RELEASE_THREADS];
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, (size_t)256 * 1024);

    size_t thread_count = 0, kept = 0;
    for (size_t i = 0; i < probes->attachment_count; i++) {
        struct attachment attachment = probes->attachments[i];
        if (server != EVERY_SERVER && attachment.server != server)
            probes->attachments[kept++] = attachment;
        else if (thread_count < LENGTH_OF(threads) &&
                 pthread_create(&threads[thread_count], &small_stack, destroy_link,
                                attachment.link) == 0)
            thread_count++;
        else
            destroy_link(attachment.link);
    }
    probes->attachment_count = kept;
    while (thread_count > 0)
        pthread_join(threads[--thread_count], NULL);
    pthread_attr_destroy(&small_stack);
}

void links_release_all(struct probes *probes)
{
    links_release(probes, EVERY_SERVER);
    free(probes->attachments);
    probes->attachments = NULL;
}

#include "races.h"

struct subscriber {
    const struct subscription *design;
    struct probe probe;
};

static void *subscribe(void *argument)
{
    struct subscriber *subscriber = argument;
    OK(subscriber->design->subscribe(&subscriber->probe));
    return NULL;
}

static void *unsubscribe(void *argument)
{
    struct subscriber *subscriber = argument;
    OK(subscriber->design->unsubscribe(subscriber->probe.handle));
    return NULL;
}

bool survives_simultaneous_registration(const struct subscription *design)
{
    struct subscriber first = {.design = design}, second = {.design = design};
    pthread_t one = start_held(design->registers, CUSHIM_SIM_AFTER, subscribe, &first);
    pthread_t other = start_held(design->registers, CUSHIM_SIM_AFTER, subscribe, &second);
    finish_held(one);
    finish_held(other);

    design->fire();
    unsubscribe(&first);
    unsubscribe(&second);
    return first.probe.calls && second.probe.calls && first.probe.drops && second.probe.drops;
}

bool survives_handle_reuse(const struct subscription *design)
{
    struct subscriber leaving = {.design = design}, arriving = {.design = design};
    subscribe(&leaving);
    pthread_t held = start_held(design->unregisters, CUSHIM_SIM_AFTER, unsubscribe, &leaving);
    subscribe(&arriving);
    finish_held(held);

    design->fire();
    bool works = arriving.probe.calls && !arriving.probe.drops;
    unsubscribe(&arriving);
    return works && !leaving.probe.calls && leaving.probe.drops && arriving.probe.drops;
}

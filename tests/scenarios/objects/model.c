#include "model.h"

void model_destroy(struct model *model, struct object *object, bool unseen)
{
    object->alive = object->capturing = false;
    for (int i = 0; i < model->size; i++) {
        struct object *child = &model->objects[i];
        if (child->alive && child->context == object && child->kind != CUSHIM_SIM_POOL_MEMORY) {
            child->alive = child->capturing = false;
            child->died_unseen = unseen;
            model->reclaimed += child->kind != CUSHIM_SIM_EVENT;
        }
    }
}

static bool any_capture_in(const struct model *model, const struct object *context)
{
    for (int i = 0; i < model->size; i++)
        if (model->objects[i].capturing && model->objects[i].context == context)
            return true;
    return false;
}

static bool has_owned_child(const struct model *model, const struct object *parent)
{
    for (int i = 0; i < model->size; i++) {
        const struct object *child = &model->objects[i];
        if (child->alive && (child->owned || child->released) &&
            (child->parent == parent || child->context == parent))
            return true;
    }
    return false;
}

static bool is_due(const struct object *object)
{
    return object->alive && object->released && !object->holds;
}

static bool note_in_the_way(struct model *model)
{
    bool changed = false;
    for (struct object *each = model->objects; each < model->objects + model->size; each++) {
        changed |= each->capturing && !each->in_the_way;
        each->in_the_way = each->capturing;
    }
    return changed;
}

static bool waits_for_capture(const struct model *model, const struct object *object)
{
    if (object->kind == CUSHIM_SIM_CONTEXT)
        return any_capture_in(model, object);
    return object->capturing && !object->in_the_way && !is_due(object->context);
}

void model_settle(struct model *model)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = 0; i < model->size; i++) {
            struct object *object = &model->objects[i];
            if (!is_due(object) || has_owned_child(model, object))
                continue;
            if (!waits_for_capture(model, object)) {
                model_destroy(model, object, false);
                changed = true;
            } else if (object->kind != CUSHIM_SIM_STREAM) {
                changed |= note_in_the_way(model);
            }
        }
    }
}

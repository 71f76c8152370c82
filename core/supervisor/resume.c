#include "core/supervisor/resume.h"

#include "core/config/names.h"

#include <inttypes.h>
#include <string.h>

static bool same_values(json_t *then, json_t *now, const char *place, error *err);

static bool same_members(json_t *then, json_t *now, const char *place, error *err) {
    json_auto_t *both = json_copy(then);
    put_all(both, now);
    const char *key;
    json_t *unused;
    json_object_foreach (both, key, unused) {
        AUTO_FREE char *inner = xformat("%s%s%s", place, place[0] ? "." : "", key);
        if (!is_comment_key(key) &&
            !same_values(json_object_get(then, key), json_object_get(now, key), inner, err))
            return false;
    }
    return true;
}

static bool same_values(json_t *then, json_t *now, const char *place, error *err) {
    if (json_is_object(then) && json_is_object(now))
        return same_members(then, now, place, err);
    size_t count = json_array_size(then);
    for (size_t i = 0; i < count && count == json_array_size(now); i++) {
        AUTO_FREE char *inner = xformat("%s[%zu]", place, i);
        if (!same_values(json_array_get(then, i), json_array_get(now, i), inner, err))
            return false;
    }
    if ((count > 0 && count == json_array_size(now)) || json_equal(then, now))
        return true;
    char before[200] = "", after[200] = "";
    add_value(before, sizeof before, then);
    add_value(after, sizeof after, now);
    return fail(err, "the config's %s was %s and is now %s", place, then ? before : "absent",
                now ? after : "absent");
}

static bool same_config(const char *then_text, const char *now_text, error *err) {
    json_auto_t *then = json_loads(then_text, JSON_DECODE_INT_AS_REAL, NULL);
    json_auto_t *now = json_loads(now_text, JSON_DECODE_INT_AS_REAL, NULL);
    return same_values(then, now, "", err);
}

static bool same_fields(const json_t *now, table_id id, const void *row, const char *fields,
                        const char *subject, error *err) {
    json_auto_t *then = row_to_json(id, row);
    char field[64];
    while (next_word(&fields, field, sizeof field)) {
        char was[256] = "", is[256] = "";
        add_value(was, sizeof was, json_object_get(then, field));
        add_value(is, sizeof is, json_object_get(now, field));
        if (strcmp(was, is) != 0)
            return fail(err, "%s%s was '%s' and is now '%s'", subject, field, was, is);
    }
    return true;
}

/* Files in different folders can share a name, so any row with the earlier value will do. */
static const char *property_now(const json_t *header, const property_row *earlier) {
    const char *found = "";
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(header, "properties"), index, row)
        if (strcmp(get_text(row, "kind"), earlier->kind) == 0 &&
            strcmp(get_text(row, "name"), earlier->name) == 0 &&
            (!found[0] || strcmp(get_text(row, "value"), earlier->value) == 0))
            found = get_text(row, "value");
    return found;
}

static bool no_new_variable(const json_t *header, const results *earlier, error *err) {
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(header, "properties"), index, row) {
        bool known = strcmp(get_text(row, "kind"), "variable") != 0;
        for (size_t i = 0; !known && i < row_count(earlier, PROPERTIES); i++)
            known = strcmp(((const property_row *)row_at(earlier, PROPERTIES, i))->name,
                           get_text(row, "name")) == 0;
        if (!known)
            return fail(err, "variable %s was not set and is now '%s'", get_text(row, "name"),
                        get_text(row, "value"));
    }
    return true;
}

bool resume_allowed(const json_t *header, const results *earlier, error *err) {
    const json_t *run = json_object_get(header, "run"),
                 *devices = json_object_get(header, "devices");
    const run_row *before = row_at(earlier, RUNS, 0);
    if (!same_config(before->config, get_text(run, "config"), err))
        return false;
    if (strcmp(get_text(run, "plan_hash"), before->plan_hash) != 0 ||
        get_int(run, "planned_cases") != before->planned_cases)
        return fail(err,
                    "the options, devices or input files give other cases: %" PRId64
                    " with seed %" PRId64 " now, %" PRId64 " with seed %" PRId64 " from `%s`",
                    get_int(run, "planned_cases"), get_int(run, "seed"), before->planned_cases,
                    before->seed, before->command);
    if (!same_fields(run, RUNS, before, "bench_version", "", err))
        return false;
    for (size_t i = 0; i < row_count(earlier, DEVICES); i++)
        if (!same_fields(json_array_get(devices, i), DEVICES, row_at(earlier, DEVICES, i),
                         "label name uuid compute_capability driver_version cuda_version "
                         "memory_limit_bytes unified_memory",
                         "the device's ", err))
            return false;
    for (size_t i = 0; i < row_count(earlier, PROPERTIES); i++) {
        const property_row *property = row_at(earlier, PROPERTIES, i);
        if (strcmp(property->kind, "tag") != 0 &&
            strcmp(property_now(header, property), property->value) != 0)
            return fail(err, "%s %s was '%s' and is now '%s'", property->kind, property->name,
                        property->value, property_now(header, property));
    }
    return no_new_variable(header, earlier, err);
}

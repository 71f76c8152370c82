#include "results/compare/comparison.h"

#include "results/compare/fleet.h"
#include "results/compare/noise.h"

#include <math.h>
#include <string.h>

const char *const verdict_names[] = {"broken", "less-accurate", "slower", "missing", "unclear",
                                     "faster", "added",         "same",   ""};

/* The chance that noise alone makes any case of the same code slower or faster. */
static const double FAMILY_RISK = 0.01;
static const double NORMAL_95 = 1.96;
/* An error must grow by this much; from other inputs, a few outputs differ widely by chance. */
static const double ERROR_GROWTH = 2, ERROR_GROWTH_ACROSS_SEEDS = 10;

static bool has_status(const case_row *row, const char *status) {
    return row && strcmp(row->status, status) == 0;
}

static bool is_timed(const case_row *row) {
    return has_status(row, "ok") && row->median_s > 0 && isfinite(row->median_s);
}

/* ---- One case ---- */

/* The error of a correctly rounded result, which is never a regression. */
static double unit_roundoff(const case_row *row) {
    static const struct {
        const char *dtype;
        double roundoff;
    } others[] = {{"f64", 0x1p-53}, {"f16", 0x1p-11}, {"bf16", 0x1p-8}, {"fp8", 0x1p-8}};
    parameter given;
    for (const char *cursor = row->params; next_parameter(&cursor, &given);)
        for (size_t i = 0; strcmp(given.name, "dtype") == 0 && i < COUNT(others); i++)
            if (strcmp(given.value, others[i].dtype) == 0)
                return others[i].roundoff;
    return 0x1p-24;
}

/* The float64 reference has a few roundings of its own. */
static const double REFERENCE_ERROR = 1e-15;

static bool is_less_accurate(const case_row *base, const case_row *row, bool same_seed) {
    double growth = same_seed ? ERROR_GROWTH : ERROR_GROWTH_ACROSS_SEEDS;
    return row->rel_l2_error > growth * base->rel_l2_error &&
           row->rel_l2_error > fmax(unit_roundoff(row), REFERENCE_ERROR);
}

/* For a case that is not ok on both sides. */
static void judge_status(const case_row *base, const case_row *row, judgement *result) {
    if (!base || !row)
        result->verdict = base ? MISSING : row ? ADDED : NO_VERDICT;
    else if (has_status(row, "ok"))
        result->verdict = ADDED;
    else if (has_status(base, "unsupported"))
        result->verdict = has_status(row, "unsupported") ? SAME : BROKEN;
    else if (has_status(base, "ok"))
        result->verdict = BROKEN;
    else
        result->doubt = "it ran on neither side";
}

static void judge_time(const case_row *base, const case_row *row, uncertainty spread, double normal,
                       double threshold, judgement *result) {
    double change = log(row->median_s / base->median_s), limit = log1p(threshold);
    double width = half_width(spread, normal);
    result->ratio = row->median_s / base->median_s;
    result->low = exp(change - width);
    result->high = exp(change + width);
    bool one_measurement =
        row->median_s == base->median_s && !islessgreater(row->ci_high_s, base->ci_high_s);
    bool precise = one_measurement || fabs(change) + half_width(spread, NORMAL_95) <= 2 * limit;
    if (fabs(change) > limit && fabs(change) > width)
        result->verdict = change > 0 ? SLOWER : FASTER;
    else if (fabs(change) <= limit && precise)
        result->verdict = SAME;
    else if (base->rounds < 2 || row->rounds < 2)
        result->doubt = "one round does not show the noise between runs";
    else
        result->doubt = fabs(change) > limit ? "within the noise" : "noise could hide a change";
}

static judgement judge_case(const comparison *compared, size_t line, size_t index,
                            uncertainty spread, double normal) {
    const matching *cases = &compared->cases;
    const side *first = &cases->sides[0], *other = &cases->sides[index];
    const case_row *base = matched_row(cases, line, 0), *row = matched_row(cases, line, index);
    judgement result = {UNCLEAR,
                        NAN,
                        NAN,
                        NAN,
                        "",
                        .unverified = (has_status(base, "ok") && !base->verified) ||
                                      (has_status(row, "ok") && !row->verified)};
    if (!has_status(base, "ok") || !has_status(row, "ok")) {
        judge_status(base, row, &result);
        result.excused = result.verdict == MISSING &&
                         (first->is_reference || other->is_reference || cases->across_backends);
        return result;
    }
    if (is_timed(base) && is_timed(row))
        judge_time(base, row, spread, normal, compared->threshold, &result);
    else
        result.doubt = "not timed";
    bool same_seed = side_run(first, base)->seed == side_run(other, row)->seed;
    result.bits_changed =
        same_seed && !cases->across_backends && strcmp(base->checksum, row->checksum) != 0;
    if (is_less_accurate(base, row, same_seed)) {
        result.verdict = LESS_ACCURATE;
        result.doubt = "";
    }
    return result;
}

/* ---- All cases ---- */

static void judge_all(comparison *compared) {
    const matching *cases = &compared->cases;
    size_t others = cases->side_count - 1, total = cases->count * others, tests = 0;
    AUTO_FREE uncertainty *spreads = xcalloc(total, sizeof *spreads);
    AUTO_FREE double *chances = xcalloc(total, sizeof *chances);
    AUTO_FREE double *base_usual = usual_deviations(cases->sides[0].all);
    for (size_t s = 1; s <= others; s++) {
        const results *file = cases->sides[s].all;
        AUTO_FREE double *own = file == cases->sides[0].all ? NULL : usual_deviations(file);
        const double *usual = own ? own : base_usual;
        for (size_t line = 0; line < cases->count; line++) {
            const case_row *base = matched_row(cases, line, 0), *row = matched_row(cases, line, s);
            if (!is_timed(base) || !is_timed(row))
                continue;
            uncertainty *spread = &spreads[line * others + s - 1];
            *spread = noise_between(timed_case_of(&cases->sides[0], base, base_usual),
                                    timed_case_of(&cases->sides[s], row, usual),
                                    changed_note(cases, line, s)[0]);
            if (is_among_peers(cases))
                *spread = noise_among_peers(*spread, cases->peer_deviations[line]);
            chances[tests++] = chance_of(log(row->median_s / base->median_s), *spread);
        }
    }
    double normal = family_limit(chances, tests, FAMILY_RISK);
    compared->judgements = xcalloc(total, sizeof(judgement));
    for (size_t i = 0; i < total; i++)
        compared->judgements[i] =
            judge_case(compared, i / others, 1 + i % others, spreads[i], normal);
}

static void add_means(comparison *compared, size_t index) {
    size_t first = compared->mean_count;
    for (size_t line = 0; line < compared->cases.count; line++) {
        double ratio = judgement_of(compared, line, index)->ratio;
        if (isnan(ratio))
            continue;
        const char *plugin = matched_row(&compared->cases, line, index)->plugin;
        size_t at = first;
        while (at < compared->mean_count && strcmp(compared->means[at].plugin, plugin) != 0)
            at++;
        if (at == compared->mean_count) {
            compared->means = grow(compared->means, at, sizeof *compared->means);
            compared->means[compared->mean_count++] = (geometric_mean){plugin, index};
        }
        compared->means[at].count++;
        compared->means[at].ratio += log(ratio);
    }
    for (size_t at = first; at < compared->mean_count; at++)
        compared->means[at].ratio =
            exp(compared->means[at].ratio / (double)compared->means[at].count);
}

static int rank_of(const judgement *judged) {
    return judged->excused ? 2 * SAME + 1 : 2 * (int)judged->verdict;
}

static int by_severity(const judgement *a, const judgement *b) {
    double first = isnan(a->ratio) ? 0 : a->ratio, second = isnan(b->ratio) ? 0 : b->ratio;
    return rank_of(a) != rank_of(b) ? rank_of(a) - rank_of(b) : (first < second) - (first > second);
}

static const judgement *worst_of(const comparison *compared, size_t line) {
    const judgement *worst = judgement_of(compared, line, 1);
    for (size_t s = 2; s < compared->cases.side_count; s++)
        if (by_severity(judgement_of(compared, line, s), worst) < 0)
            worst = judgement_of(compared, line, s);
    return worst;
}

static int by_worst(const void *left, const void *right, void *compared) {
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int order = by_severity(worst_of(compared, a), worst_of(compared, b));
    return order ? order : (a > b) - (a < b);
}

static comparison compare_matched(matching matched, double threshold) {
    comparison compared = {matched, threshold};
    size_t side_count = matched.side_count;
    const matching *cases = &compared.cases;
    judge_all(&compared);
    for (size_t s = 1; s < side_count; s++)
        add_means(&compared, s);
    compared.worst_first = xcalloc(cases->count, sizeof(size_t));
    for (size_t line = 0; line < cases->count; line++)
        compared.worst_first[line] = line;
    if (side_count > 1)
        qsort_r(compared.worst_first, cases->count, sizeof(size_t), by_worst, &compared);
    return compared;
}

comparison compare_sides(const side *sides, size_t side_count, double threshold) {
    return compare_matched(match_cases(sides, side_count), threshold);
}

comparison compare_peers(const side sides[2], double threshold) {
    return compare_matched(match_peers(sides), threshold);
}

void comparison_free(comparison *compared) {
    matching_free(&compared->cases);
    free(compared->judgements);
    free(compared->worst_first);
    free(compared->means);
    *compared = (comparison){0};
}

/* ---- In words ---- */

static void add_remark(char *text, size_t size, bool applies, const char *remark) {
    if (applies)
        text_add(text, size, "%s%s", text[0] ? "; " : "", remark);
}

void describe_judgement(const comparison *compared, size_t line, size_t side_index, char *text,
                        size_t size) {
    const judgement *result = judgement_of(compared, line, side_index);
    const case_row *base = matched_row(&compared->cases, line, 0),
                   *row = matched_row(&compared->cases, line, side_index);
    text[0] = '\0';
    add_remark(text, size, result->unverified, "UNVERIFIED");
    add_remark(text, size, result->doubt[0], result->doubt);
    if (has_vanished(&compared->cases, line, side_index)) {
        add_remark(text, size, true, side_device(compared->cases.sides, base)->uuid);
        text_add(text, size, " has vanished");
    }
    if (result->verdict == LESS_ACCURATE) {
        add_remark(text, size, true, "error");
        text_add(text, size, " %.1e, was %.1e", row->rel_l2_error, base->rel_l2_error);
    }
    if (base && !has_status(base, "ok")) {
        add_remark(text, size, true, "was ");
        text_add(text, size, "%s", base->status);
    }
    if (row && !has_status(row, "ok")) {
        add_remark(text, size, true, row->status);
        text_add(text, size, "%s%s", row->message[0] ? ": " : "", row->message);
    }
    add_remark(text, size, result->bits_changed, "output bits changed");
    if (isnan(result->ratio) || !base || !row)
        return;
    const char *note = changed_note(&compared->cases, line, side_index);
    add_remark(text, size, note[0], note);
    text_add(text, size, "%s", note[0] ? " changed" : "");
    add_remark(text, size, base->throttled || row->throttled, "throttled");
    add_remark(text, size, base->tight_budget || row->tight_budget, "tight memory budget");
    add_remark(text, size, base->other_processes > 0 || row->other_processes > 0, "GPU shared");
    add_remark(text, size, strcmp(base->method, row->method) != 0, "timed by another method");
}

/* Showing, as a loop starts, that no iteration writes a byte that another touches.
 *
 * The compiler describes each address by formulas over the loop's counter and values that are known by now. Each
 * formula is evaluated to a set that holds every value it can take. */
#include <stdlib.h>

#include "threads.h"

/* As in tasks/optimize/threads/footprints.py. */
enum { END, ANY, GIVEN, COUNTER, ADD, SUB, MUL, MIN, MAX, LESS, SELECT, WITHIN, WRAP, BETWEEN, APART };

/* Nothing in a known set is larger, so that 128 bits hold any product and the kernel's 64 never wrapped. */
#define LARGEST ((wide)1 << 61)
#define MAX_AXES 6

typedef __int128 wide;

/* In iteration k: base + step * k, plus each axis's stride times a number from 0 to its count. In all of them, also
 * from least to greatest. Strides and counts are positive. */
typedef struct {
    bool known;
    int axes;
    wide least, greatest, base, step;
    struct {
        wide stride, count;
    } axis[MAX_AXES];
} set;

static const set anything;

static wide lesser(wide x, wide y) { return x < y ? x : y; }
static wide greater(wide x, wide y) { return x > y ? x : y; }
static wide magnitude(wide x) { return x < 0 ? -x : x; }
static int64_t gcd(int64_t x, int64_t y) { return y ? gcd(y, x % y) : x; }

static wide width(const set *x) {
    wide total = 0;
    for (int k = 0; k < x->axes; k++)
        total += x->axis[k].stride * x->axis[k].count;
    return total;
}

static void add_axis(set *x, wide stride, wide count) {
    if (!stride || count <= 0)
        return;
    if (magnitude(stride) > LARGEST || count > LARGEST) {
        x->known = false;
        return;
    }
    if (stride < 0)
        x->base += stride * count;
    int k = 0;
    while (k < x->axes && x->axis[k].stride != magnitude(stride))
        k++;
    if (k == MAX_AXES) {
        x->known = false;
        return;
    }
    x->axis[k].count = count + (k < x->axes ? x->axis[k].count : 0);
    x->axis[k].stride = magnitude(stride);
    x->axes += k == x->axes;
}

/* An empty one belongs to code that never runs, so any set will do for it. */
static set interval(wide least, wide greatest) {
    set x = {.known = true, .least = least, .greatest = greater(least, greatest), .base = least};
    add_axis(&x, 1, greatest - least);
    return x;
}

/* Make the bounds as tight as the rest allows, and forget a set that has grown too large. */
static set tightened(set x, int64_t trip_count) {
    if (!x.known || magnitude(x.base) > LARGEST || magnitude(x.step) > LARGEST || width(&x) > LARGEST)
        return anything;
    wide travel = x.step * (trip_count - 1);
    x.least = greater(x.least, x.base + lesser(travel, 0));
    x.greatest = greater(x.least, lesser(x.greatest, x.base + greater(travel, 0) + width(&x)));
    return magnitude(x.least) > LARGEST || magnitude(x.greatest) > LARGEST ? anything : x;
}

/* x + factor * y */
static set add_multiple(set x, const set *y, wide factor) {
    x.least += lesser(factor * y->least, factor * y->greatest);
    x.greatest += greater(factor * y->least, factor * y->greatest);
    x.base += factor * y->base;
    x.step += factor * y->step;
    for (int k = 0; k < y->axes; k++)
        add_axis(&x, factor * y->axis[k].stride, y->axis[k].count);
    return x;
}

static set product(const set *x, const set *y) {
    if (x->least == x->greatest)
        return add_multiple(interval(0, 0), y, x->least);
    if (y->least == y->greatest)
        return add_multiple(interval(0, 0), x, y->least);
    wide a = x->least * y->least, b = x->least * y->greatest, c = x->greatest * y->least, d = x->greatest * y->greatest;
    return interval(lesser(lesser(a, b), lesser(c, d)), greater(greater(a, b), greater(c, d)));
}

/* The most by which x exceeds y in one iteration. */
static wide excess(const set *x, const set *y) {
    wide overall = x->greatest - y->least;
    return x->step == y->step ? lesser(overall, x->base + width(x) - y->base) : overall;
}

/* The lesser of two, or the greater: the one that moves, give or take how far the other can pass it. */
static set extreme(const set *x, const set *y, bool greatest) {
    if (!x->step && y->step)
        return extreme(y, x, greatest);
    set result = *x;
    add_axis(&result, greatest ? 1 : -1, greatest ? excess(y, x) : excess(x, y));
    result.least = (greatest ? greater : lesser)(x->least, y->least);
    result.greatest = (greatest ? greater : lesser)(x->greatest, y->greatest);
    return x->step ? result : interval(result.least, result.greatest);
}

static set between(const set *low, const set *high) {
    if (low->step != high->step || !low->step)
        return interval(low->least, high->greatest);
    set result = interval(low->base, high->base + width(high));
    result.step = low->step;
    result.least = low->least;
    result.greatest = high->greatest;
    return result;
}

static set either(const set *x, const set *y) {
    set result = interval(lesser(x->least, y->least), greater(x->greatest, y->greatest));
    return x->known && y->known ? result : anything;
}

/* Whether a value of x in one iteration always differs from every value of y in any other. */
static bool are_apart(const set *x, const set *y, int64_t trip_count) {
    if (!x->known || !y->known)
        return false;
    if (x->greatest < y->least || y->greatest < x->least)
        return true;
    set gap = add_multiple(*x, y, -1);
    if (!x->step || gap.step || !gap.known || magnitude(gap.base) > 2 * LARGEST)
        return false;

    /* Strides beyond the step, as when the loop runs over columns, only ever add multiples of a period. */
    int64_t step = magnitude(x->step), period = 0, low = gap.base;
    wide near = 0;
    for (int k = 0; k < gap.axes; k++) {
        if (gap.axis[k].stride > step)
            period = gcd(gap.axis[k].stride, period);
        else
            near += gap.axis[k].stride * gap.axis[k].count;
    }
    if (period)
        low = ((low + step - 1) % period + period) % period - (step - 1);
    wide reach = greater(-low, low + near);
    return reach < step && (!period || (wide)step * (trip_count - 1) + reach < period);
}

static set within(const set *x, const set *low, const set *high, int64_t trip_count) {
    if (!x->known)
        return low->known && high->known ? interval(low->least, high->greatest) : anything;
    set result = *x;
    result.least = low->known ? greater(x->least, low->least) : x->least;
    result.greatest = high->known ? lesser(x->greatest, high->greatest) : x->greatest;
    /* An index that does not tell the iterations apart must not blur one that does. */
    return are_apart(x, x, trip_count) ? result : interval(result.least, result.greatest);
}

static set evaluate(int kind, const set *x, const set *y, const set *z, int64_t trip_count) {
    if (kind == WITHIN)
        return within(x, y, z, trip_count);
    if (kind == SELECT)
        return x->known && x->least == x->greatest ? *(x->least ? y : z) : either(y, z);
    if (kind == WRAP && x->known && x->least >= 0)
        return *x;
    if (!x->known || !y->known)
        return anything;
    switch (kind) {
    case ADD:
    case SUB:
        return add_multiple(*x, y, kind == ADD ? 1 : -1);
    case MUL:
        return product(x, y);
    case MIN:
    case MAX:
        return extreme(x, y, kind == MAX);
    case LESS:
        return interval(excess(x, y) < 0, excess(y, x) > 0);
    case WRAP:
        return x->greatest < 0 ? add_multiple(*x, y, 1) : anything;
    default:
        return between(x, y);
    }
}

bool ky_are_independent(const ky_formula *formulas, int64_t start, int64_t trip_count, va_list *given) {
    int count = 0;
    while (formulas[count].kind != END)
        count++;
    set *sets = malloc((count + 1) * sizeof *sets);
    bool independent = sets;
    for (int k = 0; independent && k < count; k++) {
        const int32_t kind = formulas[k].kind, *operands = formulas[k].operands;
        set found = anything;
        if (kind == GIVEN) {
            int64_t value = va_arg(*given, int64_t);
            found = interval(value, value);
        } else if (kind == COUNTER) {
            wide last = (wide)start + trip_count - 1;
            found = (set){.known = true, .least = start, .greatest = last, .base = start, .step = 1};
        } else if (kind == APART) {
            independent = are_apart(sets + operands[0], sets + operands[1], trip_count);
        } else if (kind != ANY) {
            found = evaluate(kind, sets + operands[0], sets + operands[1], sets + operands[2], trip_count);
        }
        sets[k] = tightened(found, trip_count);
    }
    free(sets);
    return independent;
}

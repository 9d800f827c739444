/* log2, log10 and log1p, from the reduction that log makes. */

/* log(x * 2^-scaled) * (unit[0] + unit[1]). The leading product is exact, so the last rounding is the only one that
 * counts where the answer is a whole number. */
INLINE real log_in(real x, real scaled, const scalar *unit) {
    OWN(log_reduction) reduced = reduce_for_log(x, scaled);
    real r = reduced.r, head = high_half(reduced.high + r);
    real rest = MAD(r * r, POLYNOMIAL(r, OWN(LOG)), reduced.high - head + r + reduced.low);
    return MAD(head, unit[0], MAD(rest, unit[0] + unit[1], head * unit[1]));
}

RARE real unusual_log_in(real x, const scalar *unit) {
    mask tiny = x < BY_WIDTH(0x1p-1022, 0x1p-126f);
    return with_special_logs(log_in(tiny ? x * 0x1p52f : x, tiny ? (real)52 : (real)0, unit), x);
}

INLINE real lanes_log2(real x) {
    return ANY(is_unusual(x)) ? unusual_log_in(x, OWN(LOG2_E)) : log_in(x, (real)0, OWN(LOG2_E));
}

INLINE real lanes_log10(real x) {
    return ANY(is_unusual(x)) ? unusual_log_in(x, OWN(LOG10_E)) : log_in(x, (real)0, OWN(LOG10_E));
}

/* log(x * (1 + error)), for a positive normal x and an error of about its last place. */
INLINE real corrected_log(real x, real error) {
    OWN(log_reduction) reduced = reduce_for_log(x, (real)0);
    real r = reduced.r, sum = reduced.high + r;
    return sum + MAD(r * r, POLYNOMIAL(r, OWN(LOG)), reduced.high - sum + r + reduced.low + error);
}

INLINE real lanes_log1p(real x) {
    real sum = 1 + x, result = with_sign(corrected_log(sum, (x - (sum - 1)) / sum), x);
    return ANY(is_unusual(sum)) ? with_special_logs(result, sum) : result;
}

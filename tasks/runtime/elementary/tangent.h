/* tan, as a ratio of two polynomials that an odd number of quarter turns inverts. */

INLINE real lanes_tan(real x) {
    OWN(turns) turns = quarter_turns(ABS(x));
    real r = turns.r, square = r * r;
    real rise_rest = MAD(r * square, POLYNOMIAL(square, OWN(TAN_RISE)), turns.low), rise = r + rise_rest;
    real run_rest = MAD(square, POLYNOMIAL(square, OWN(TAN_RUN)), -r * turns.low), run = 1 + run_rest;
    real rise_low = r - rise + rise_rest, run_low = 1 - run + run_rest;

    /* The quotient is corrected for its own rounding and for those of its operands. */
    natural negation = turns.count << (BITS - 1);
    mask odd = (mask)negation < 0;
    real top = odd ? run : rise, top_low = odd ? run_low : rise_low;
    real bottom = odd ? rise : run, bottom_low = odd ? rise_low : run_low;
    real inverse = 1 / bottom, rough = top * inverse;
    real excess = product_less(rough, bottom, top) + MAD(rough, bottom_low, -top_low);
    real result = from_bits(bits(MAD(-excess, inverse, rough)) ^ negation ^ sign_bit(x));
    mask rare = ABS(x) > OWN(SINE_LIMIT);
    return ANY(rare) ? patched(result, rare, LIBM(tan), x) : result;
}

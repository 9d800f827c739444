/* Printed by `python -m kernelyard.tasks.runtime.elementary.derive`. */

/* Constants in pieces, short enough for their products with a whole number to be exact. */
static const double LN2_64[] = {0x1.62e42fefap-1, 0x1.cf79abc9e3b3ap-40};
static const float LN2_32[] = {0x1.62e4p-1f, 0x1.7f7d1cp-20f};
static const float LN2_FOR_POW_32[] = {0x1.62ep-1f, 0x1.0bfbe8p-15f};
static const double HALF_PI_64[] = {0x1.921fb544p+0, 0x1.0b462p-34, -0x1.cb3b399ep-55, 0x1.1701b839a252p-88};
static const float HALF_PI_32[] = {0x1.921fb6p+0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f};

/* 2^(j/16) = POWER[j] * (1 + POWER_ERROR[j]), and
 * -log(INVERSE[j]) = LOG_HIGH[j] + LOG_LOW[j] for the significands j steps above LOG_START. */
#define LOG_START 0.703125
static const _Alignas(64) double POWER_64[] = {0x1.p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0,
    0x1.2387a6e756238p+0, 0x1.306fe0a31b715p+0, 0x1.3dea64c123422p+0, 0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0,
    0x1.6a09e667f3bcdp+0, 0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0, 0x1.9c49182a3f09p+0, 0x1.ae89f995ad3adp+0,
    0x1.c199bdd85529cp+0, 0x1.d5818dcfba487p+0, 0x1.ea4afa2a490dap+0};
static const _Alignas(64) double POWER_ERROR_64[] = {0x0.p+0, 0x1.79aa65d837b6dp-54, -0x1.01b15eaa59348p-55,
    0x1.68efde3a8a894p-54, 0x1.34d754db0abb6p-55, 0x1.59f48a72a4c6dp-55, 0x1.690cebb7aafbp-56, 0x1.063e1e21c5409p-54,
    -0x1.3b3efbf5e2228p-54, -0x1.b32dcb94da51dp-56, 0x1.db72fc1f0eab4p-55, 0x1.1affc2b91ce27p-56, 0x1.c1a7792cb3387p-55,
    0x1.36eae30af0cb3p-56, 0x1.4a385a63d07a7p-56, -0x1.ff7128fd391fp-55};
static const _Alignas(64) double INVERSE_64[] = {0x1.6p+0, 0x1.58p+0, 0x1.48p+0, 0x1.38p+0, 0x1.3p+0, 0x1.28p+0,
    0x1.18p+0, 0x1.1p+0, 0x1.08p+0, 0x1.p+0, 0x1.ep-1, 0x1.c8p-1, 0x1.bp-1, 0x1.98p-1, 0x1.88p-1, 0x1.7p-1};
static const _Alignas(64) double LOG_HIGH_64[] = {-0x1.4618bc21cp-2, -0x1.2e8e2bae1p-2, -0x1.fb9186d5ep-3,
    -0x1.9525a9cf4p-3, -0x1.5ff3070a8p-3, -0x1.29552f82p-3, -0x1.6f0d28ae4p-4, -0x1.f0a30c01p-5, -0x1.f829b0e8p-6,
    0x0.p+0, 0x1.08598b5ap-4, 0x1.da7276384p-4, 0x1.5bf406b54p-3, 0x1.d1037f266p-3, 0x1.1178e8228p-2, 0x1.522ae0739p-2};
static const _Alignas(64) double LOG_LOW_64[] = {-0x1.7b09f42decdedp-40, -0x1.d309c2cc91a85p-42, -0x1.f1546aaa3361cp-42,
    -0x1.5ad1d904c1d4ep-41, 0x1.b0b0de3077d7ep-41, 0x1.5b967f4471dfcp-44, -0x1.6b4b9be499b9fp-40,
    -0x1.62a6617cc9717p-41, 0x1.f33fecc1c0fb1p-40, 0x0.p+0, -0x1.c5f9775c02641p-40, 0x1.1a89401fa7173p-42,
    0x1.ed8fdc149767ep-42, -0x1.43094fceb6deep-40, -0x1.b8421cc74be04p-42, -0x1.70a0c7bf4d9c5p-40};
static const _Alignas(64) float POWER_32[] = {0x1.p+0f, 0x1.0b5586p+0f, 0x1.172b84p+0f, 0x1.2387a6p+0f, 0x1.306fep+0f,
    0x1.3dea64p+0f, 0x1.4bfdaep+0f, 0x1.5ab07ep+0f, 0x1.6a09e6p+0f, 0x1.7a1148p+0f, 0x1.8ace54p+0f, 0x1.9c4918p+0f,
    0x1.ae89fap+0f, 0x1.c199bep+0f, 0x1.d5818ep+0f, 0x1.ea4afap+0f};
static const _Alignas(64) float POWER_ERROR_32[] = {0x0.p+0f, 0x1.8d96d4p-25f, -0x1.9c0c22p-27f, 0x1.964904p-25f,
    0x1.125002p-25f, 0x1.370be4p-25f, -0x1.0a355p-25f, -0x1.00d8acp-27f, 0x1.26055cp-26f, -0x1.05cb44p-25f,
    0x1.67a1cap-28f, 0x1.a3b5e4p-28f, -0x1.f9c304p-27f, -0x1.6961b4p-28f, -0x1.a5217cp-28f, 0x1.61428ep-28f};
static const _Alignas(64) float INVERSE_32[] = {0x1.6p+0f, 0x1.58p+0f, 0x1.48p+0f, 0x1.38p+0f, 0x1.3p+0f, 0x1.28p+0f,
    0x1.18p+0f, 0x1.1p+0f, 0x1.08p+0f, 0x1.p+0f, 0x1.ep-1f, 0x1.c8p-1f, 0x1.bp-1f, 0x1.98p-1f, 0x1.88p-1f, 0x1.7p-1f};
static const _Alignas(64) float LOG_HIGH_32[] = {-0x1.4618p-2f, -0x1.2e9p-2f, -0x1.fb9p-3f, -0x1.952p-3f, -0x1.5ffp-3f,
    -0x1.295p-3f, -0x1.6fp-4f, -0x1.f0cp-5f, -0x1.f8p-6f, 0x0.p+0f, 0x1.086p-4f, 0x1.da8p-4f, 0x1.5bfp-3f, 0x1.d1p-3f,
    0x1.1178p-2f, 0x1.5228p-2f};
static const _Alignas(64) float LOG_LOW_32[] = {-0x1.78438cp-19f, 0x1.d451eep-18f, -0x1.86d5e4p-19f, -0x1.6a73d2p-17f,
    -0x1.83853cp-18f, -0x1.4be08p-17f, -0x1.a515cap-17f, 0x1.cf3feep-17f, -0x1.4d873cp-17f, 0x0.p+0f, -0x1.9d2988p-18f,
    -0x1.b138f8p-17f, 0x1.01ad5p-17f, 0x1.bf932ap-18f, 0x1.d044fcp-19f, 0x1.7039c6p-17f};

/* exp(r) = 1 + r + r^2 P(r) */
static const double EXP_64[] = {0x1.0000000000001p-1, 0x1.5555555555556p-3, 0x1.55555554e87e1p-5, 0x1.11111110e0b16p-7,
    0x1.6c17ee62603f3p-10, 0x1.a01b0d259de6fp-13};
static const float EXP_FOR_POW_32[] = {0x1.00014ap-1f, 0x1.55565cp-3f};
static const float EXP_32[] = {0x1.p-1f, 0x1.5554dcp-3f, 0x1.555518p-5f, 0x1.120cp-7f, 0x1.6d119ap-10f};

/* log(1 + r) = r + r^2 P(r), and for pow r - r^2 / 2 + r^3 P(r) */
static const double LOG_64[] = {-0x1.p-1, 0x1.55555555554eap-2, -0x1.fffffffffff3bp-3, 0x1.9999999bf088fp-3,
    -0x1.555555577a5f5p-3, 0x1.24922cfc7ef82p-3, -0x1.ffffcc60dc381p-4, 0x1.c8176263ffab1p-4, -0x1.9a7fa1f6998d1p-4};
static const double LOG_FOR_POW_64[] = {0x1.5555555555555p-2, -0x1.p-2, 0x1.99999999997ap-3, -0x1.555555555538p-3,
    0x1.24924927df279p-3, -0x1.00000003108ap-3, 0x1.c71c33ff03625p-4, -0x1.9999603aeab52p-4, 0x1.75490e509f6d9p-4,
    -0x1.563072799484dp-4};
static const float LOG_FOR_POW_32[] = {0x1.555554p-2f, -0x1.fffffep-3f, 0x1.99f12cp-3f, -0x1.55a1f6p-3f};
static const float LOG_32[] = {-0x1.fffffep-2f, 0x1.555554p-2f, -0x1.00021p-2f, 0x1.999fe4p-3f, -0x1.548226p-3f,
    0x1.22ee48p-3f, -0x1.0ced96p-3f, 0x1.0478d6p-3f, -0x1.399f98p-4f};

/* sin(r) and tanh(r) = r + r^3 P(r^2), and cos(r) = 1 - r^2 / 2 + r^4 P(r^2) */
static const double SIN_64[] = {-0x1.5555555555555p-3, 0x1.111111111111p-7, -0x1.a01a01a019936p-13,
    0x1.71de3a5460533p-19, -0x1.ae64541251e3p-26, 0x1.61217eaffd4d5p-33, -0x1.ab179e15a45a5p-41};
static const float SIN_32[] = {-0x1.555552p-3f, 0x1.110bf2p-7f, -0x1.9aacep-13f};
static const double COS_64[] = {0x1.5555555555555p-5, -0x1.6c16c16c16966p-10, 0x1.a01a019f4e7dap-16,
    -0x1.27e4fa17989cap-22, 0x1.1eeb68a50c34fp-29, -0x1.907d7247df20ep-37};
static const float COS_32[] = {0x1.555554p-5f, -0x1.6c12a8p-10f, 0x1.9bc182p-16f};
static const double TANH_64[] = {-0x1.5555555555555p-2, 0x1.1111111111079p-3, -0x1.ba1ba1b9fab8cp-5,
    0x1.664f486cbabd1p-6, -0x1.226e2df8cba97p-7, 0x1.d6d10479e35e7p-9, -0x1.7d536dfe68f98p-10, 0x1.3018ca3fbe71ap-11,
    -0x1.9457f7371ba51p-13};
static const float TANH_32[] = {-0x1.555554p-2f, 0x1.110f3cp-3f, -0x1.b8e79ap-5f, 0x1.459c4cp-6f};

/* In two pieces, the first of which has an exact product with the high half of a number. */
static const double LOG2_E_64[] = {0x1.7154768p+0, -0x1.6a3e80f444178p-27};
static const float LOG2_E_32[] = {0x1.716p+0f, -0x1.7135a8p-13f};
static const double LOG10_E_64[] = {0x1.bcb7b2p-2, -0x1.5b235e39ab2a9p-27};
static const float LOG10_E_32[] = {0x1.bc8p-2f, 0x1.bd8a94p-13f};

/* 2^r = 1 + r P(r), sinh(r) = r + r^3 P(r^2), and cosh(r) = 1 + r^2 P(r^2) */
static const float EXP2_32[] = {0x1.62e43p-1f, 0x1.ebfbep-3f, 0x1.c6af6cp-5f, 0x1.3b2a54p-7f, 0x1.5f089p-10f,
    0x1.44138ap-13f};
static const double SINH_64[] = {0x1.5555555555556p-3, 0x1.11111111109afp-7, 0x1.a01a01a7c7314p-13,
    0x1.71de0da26f989p-19, 0x1.af38c61cf3a79p-26};
static const float SINH_32[] = {0x1.555556p-3f, 0x1.1110ep-7f, 0x1.a12516p-13f};
static const double COSH_64[] = {0x1.p-1, 0x1.5555555555557p-5, 0x1.6c16c16c15a5fp-10, 0x1.a01a01a9ed81ap-16,
    0x1.27e4d40edec51p-22, 0x1.1f7f3af10491ep-29};
static const float COSH_32[] = {0x1.p-1f, 0x1.5554e8p-5f, 0x1.6d434cp-10f};

/* atan(t) and asin(t) = t + t^3 P(t^2). The first piece of pi / 4 has exact multiples up to 4. */
static const double ATAN_64[] = {-0x1.5555555555555p-2, 0x1.99999999998e1p-3, -0x1.2492492488296p-3,
    0x1.c71c71c01b261p-4, -0x1.745d16026f265p-4, 0x1.3b138e6375c47p-4, -0x1.110ea50278582p-4, 0x1.e1a7b2582e463p-5,
    -0x1.ad44da0ea574cp-5, 0x1.7b20b771c0fap-5, -0x1.37d7508732e9p-5, 0x1.99b4e13f28d74p-6, -0x1.2dfbab175c801p-7};
static const float ATAN_32[] = {-0x1.555556p-2f, 0x1.9998f2p-3f, -0x1.247348p-3f, 0x1.c2d782p-4f, -0x1.51538ap-4f,
    0x1.5a2b1p-5f};
static const double ASIN_64[] = {0x1.5555555555556p-3, 0x1.3333333332ecap-4, 0x1.6db6db6e31f11p-5, 0x1.f1c71c1db0723p-6,
    0x1.6e8bb1c81ec55p-6, 0x1.1c4d35cfb51a8p-6, 0x1.c9cf076493bfbp-7, 0x1.782651dd39e5bp-7, 0x1.52420ab5c6263p-7,
    0x1.65a9c65592909p-8, 0x1.1d1893bb41e0fp-6, -0x1.e6aaa990eb0f2p-7, 0x1.d72b2ca9ee851p-6};
static const float ASIN_32[] = {0x1.555554p-3f, 0x1.33343p-4f, 0x1.6d5bbap-5f, 0x1.fd8da2p-6f, 0x1.18f91ep-6f,
    0x1.13fed4p-5f};
static const double QUARTER_PI_64[] = {0x1.921fb54442d18p-1, 0x1.1a62633145c07p-55};
static const float QUARTER_PI_32[] = {0x1.921fb8p-1f, -0x1.5dde98p-24f};

/* tan(r) = (r + r^3 RISE(r^2)) / (1 + r^2 RUN(r^2)) */
static const double TAN_RISE_64[] = {-0x1.1919191919192p-3, 0x1.010101010101p-8, -0x1.e20001e20001ep-16,
    0x1.f28db670be53bp-26};
static const float TAN_RISE_32[] = {-0x1.c71c72p-4f, 0x1.1566acp-10f};
static const double TAN_RUN_64[] = {-0x1.e1e1e1e1e1e1ep-2, 0x1.c1c1c1c1c1c1cp-6, -0x1.a5c001a5c001ap-12,
    0x1.5e8ba44745d2dp-20};
static const float TAN_RUN_32[] = {-0x1.c71c72p-2f, 0x1.041042p-6f};

/* (1 - e)^(-1/3) = 1 + e P(e) */
static const double CBRT_64[] = {0x1.5555555555555p-2, 0x1.c71c743726b59p-3, 0x1.61f9b015b8f3fp-3, 0x1.26f471f4f2823p-3,
    0x1.ff408e8e01d7fp-4, 0x1.ce92f1870404fp-4, 0x1.a2b121d22d49bp-4};
static const float CBRT_32[] = {0x1.555556p-2f, 0x1.c9ce92p-3f, 0x1.644ff8p-3f};

/* erf(x) = x + x P(x^2), and erfc(x) = exp(-x^2) P(1 / (x + 2) - 1 / 4) */
static const double ERF_64[] = {0x1.06eba8214db69p-3, -0x1.812746b0379e6p-2, 0x1.ce2f21a042b3p-4, -0x1.b82ce31284ep-6,
    0x1.565bcd0dbaa38p-8, -0x1.c02db3dac436fp-11, 0x1.f9a321d5b8f99p-14, -0x1.f4d1e31840e0ap-17, 0x1.b9df224cb2632p-20,
    -0x1.5f1ecb6f5b5adp-23, 0x1.f7b4bf3d6bbcap-27, -0x1.389d4f2a42465p-30, 0x1.05ffd73b052b1p-34};
static const float ERF_32[] = {0x1.06eba8p-3f, -0x1.81273ep-2f, 0x1.ce2d1p-4f, -0x1.b7fabap-6f, 0x1.54127p-8f,
    -0x1.a45088p-11f, 0x1.4a569p-14f};
static const double ERFC_64[] = {0x1.058671b52c776p-2, 0x1.b57034efd3f69p+0, 0x1.eeea7dc8a7931p+1, 0x1.437f0b68c2d6dp+2,
    0x1.e9471595c0f67p-1, -0x1.ca95ed5c81e2cp+2, -0x1.bc25a2a4ea126p+1, 0x1.016b61e4650fap+4, 0x1.6d5beecbe437fp+1,
    -0x1.6dac8cc61e6f4p+5, 0x1.ce18f40bbde94p+4, 0x1.cfd82e0890191p+6, -0x1.d808270bf512dp+7, -0x1.e89cb03e1ad43p+6,
    0x1.06deb6cecf9ep+10};
static const float ERFC_32[] = {0x1.05867p-2f, 0x1.b57038p+0f, 0x1.eeed8ep+1f, 0x1.437812p+2f, 0x1.d6de8cp-1f,
    -0x1.c013c6p+2f};

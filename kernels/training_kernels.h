#pragma once

#include "kernels/fill.h"
#include "kernels/loss_finish.h"
#include "kernels/loss_gradient.h"
#include "kernels/loss_sums.h"
#include "kernels/non_finite.h"
#include "kernels/norm_backward.h"
#include "kernels/norm_forward.h"
#include "kernels/pool.h"
#include "kernels/skeleton.h"
#include "kernels/skeleton_gradient.h"
#include "kernels/skeleton_loss.h"
#include "kernels/transfer.h"
#include "kernels/underflow.h"
#include "kernels/unfold.h"
#include "kernels/update.h"
#include "kernels/verdict.h"

namespace shardseg {

using TrainingOps =
    OpList<Fill, Transfer, Unfold, Pool, PoolGradient, ShiftedSums, LocalMoments, MergeMoments, FixedAffine,
           NormGradientSums, AffineGradient, NormCorrection, NormGradient, LogSumExp, LossSums, LossFinish,
           LossGradient, SkeletonInput, Erode, Ridge, SkeletonSums, SkeletonFinish, RidgeGradient,
           DilateGradient, ErodeGradient, CountZeros, TallyZeros, GradientSquares, Verdict, SgdUpdate,
           AdamUpdate, Commit, FindNonFinite>;

}  // namespace shardseg
